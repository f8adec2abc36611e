"""Every Prolog predicate that is computed in Python."""

from .behaviour import policies
from .estimates import oracle_predicates as oracle
from .estimates import predicates as estimates
from .history import predicates as history
from .maps import predicates as maps
from .probability import predicates as probability
from .probability import reasons

PREDICATES = (
    oracle.count,
    oracle.score,
    oracle.column_scores,
    oracle.fiber,
    oracle.known_constant,
    oracle.atom_reports,
    reasons.estimate_step,
    oracle.clause_origin,
    estimates.never_does,
    estimates.record_entry,
    estimates.specific_class,
    history.execution_row,
    history.selected_row,
    history.context,
    history.previous,
    history.allen,
    history.doing,
    history.held_state,
    maps.place,
    maps.visited,
    maps.edge,
    maps.map_robot,
    maps.map_route,
    maps.map_reach,
    policies.policy,
    probability.answer_probabilities,
    probability.likeliest_world,
    probability.likely_guesses,
    probability.context_in_rules,
)
