"""Link prediction on four public sets, through `learn` and `evaluate`, beside PyKEEN."""

import importlib.util
import logging
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from harness import DATA, duration, table, timed

from crewlog import KnowledgeBase

SETS = ("nations", "kinship", "JF17K-4", "WikiPeople-3")
TRIPLES = SETS[:2]
SPLITS = ("train", "valid", "test")
PEER_EPOCHS = 40


def atoms(name, split):
    """Rows with the benchmark's relation first."""
    lines = (DATA / "links" / name / f"{split}.txt").read_text().splitlines()
    rows = [line.split() for line in lines]
    return [[r, head, tail] for head, r, tail in rows] if name in TRIPLES else rows


def write_facts(name, split, folder):
    rows = atoms(name, split)
    lines = [f":- relation(link(label{', entity' * (len(rows[0]) - 1)}))."]
    lines += [f"link({', '.join(map(repr, row))})." for row in rows]
    path = Path(folder, f"{split}.pl")
    path.write_text("\n".join(lines))
    return path, len(rows[0])


def run_crewlog(name):
    """The filtered measures of each method on the test split, and the time of the whole learn."""
    with TemporaryDirectory() as folder, KnowledgeBase(Path(folder, "kb.db")) as kb:
        (train, arity), (valid, _), (test, _) = (write_facts(name, s, folder) for s in SPLITS)
        _, seconds = timed(lambda: kb.learn(train))
        found = kb.evaluate(test, arguments=range(2, arity + 1), known=[valid])
    methods = found.relations["link"].methods
    return {method: results.unseen for method, results in methods.items()}, seconds


def run_pykeen(name):
    """ComplEx in 128 dimensions: (seconds of training, filtered test MRR) every five epochs."""
    import torch
    from pykeen.evaluation import RankBasedEvaluator
    from pykeen.models import ComplEx
    from pykeen.training import LCWATrainingLoop
    from pykeen.triples import TriplesFactory

    logging.disable(logging.WARNING)
    triples = [np.array(atoms(name, split))[:, [1, 0, 2]] for split in SPLITS]
    train = TriplesFactory.from_labeled_triples(triples[0], create_inverse_triples=True)
    valid, test = (train.map_triples(rows) for rows in triples[1:])
    model = ComplEx(
        triples_factory=train,
        embedding_dim=128,
        loss="crossentropy",
        entity_initializer="xavier_uniform",
        relation_initializer="xavier_uniform",
        random_seed=0,
    )
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    loop = LCWATrainingLoop(model=model, triples_factory=train, optimizer=optimizer)
    seconds = 0.0
    for epochs in range(5, PEER_EPOCHS + 1, 5):
        started = time.perf_counter()
        loop.train(train, epochs, batch_size=256, continue_training=epochs > 5, use_tqdm=False)
        seconds += time.perf_counter() - started
        known = [train.mapped_triples, valid]
        found = RankBasedEvaluator().evaluate(
            model, test, batch_size=256, use_tqdm=False, additional_filter_triples=known
        )
        yield seconds, found.get_metric("both.realistic.inverse_harmonic_mean_rank")


def main():
    KnowledgeBase().learn([{"robot": "r", "process": "p"}])  # Loads the compiled kernels.
    runs = {}

    def quality():
        for name in SETS:
            methods, seconds = runs[name] = run_crewlog(name)
            ours, *baselines = methods.values()
            figures = [ours.mrr, ours.hits_at_1, ours.hits_at_10, *(b.mrr for b in baselines)]
            yield name, *(f"{figure:.3f}" for figure in figures), duration(seconds)

    def beside_pykeen():
        for name in TRIPLES:
            methods, seconds = runs[name]
            theirs, mrr = max(run_pykeen(name), key=lambda point: point[1])
            ours = f"{methods['crewlog'].mrr:.3f}", duration(seconds)
            yield name, *ours, f"{mrr:.3f}", duration(theirs), f"{theirs / seconds:.1f}x"

    baselines = "Back-off MRR", "Popularity MRR", "Algorithm 1 MRR"
    header = ["Set", "MRR", "Hits@1", "Hits@10", *baselines, "`learn`"]
    table("Filtered test ranking", header, quality())
    if importlib.util.find_spec("pykeen"):
        header = ["Set", "MRR", "`learn`", "PyKEEN's best MRR", "Its training", "Ratio"]
        table("Beside PyKEEN", header, beside_pykeen())
    else:
        print("\nPyKEEN is not installed, so it is left out.")


if __name__ == "__main__":
    main()
