// A dispatch loop against `crewlog serve`, for Node.js 18 or later:
//
//     CREWLOG_TOKEN=... node dispatch.mjs http://127.0.0.1:8642 grasping

import { randomUUID } from "node:crypto";

const [url, work] = process.argv.slice(2);

async function call(name, body) {
  const reply = await fetch(`${url}/${name}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${process.env.CREWLOG_TOKEN}` },
    body: JSON.stringify(body),
  });
  const answer = await reply.json();
  if (!reply.ok) throw new Error(answer.error);
  return answer;
}

// Stands for your fleet manager, which sends the robot and waits until it is done.
async function perform(robot, task) {
  console.log(`${task}: ${robot}`);
  return "succeeded";
}

let waiting = ["job1", "job2", "job3"].map((task) => ({ task, process: work }));
while (waiting.length) {
  const { assignments, unassigned } = await call("allocate", { tasks: waiting });
  if (!assignments.length) throw new Error(unassigned[0].reason);
  await Promise.all(
    assignments.map(async ({ task, robots: [robot] }) => {
      await call("update_robots", { robots: [{ robot, busy: true }] });
      const start = Date.now() / 1000;
      const outcome = await perform(robot, task);
      const end = Date.now() / 1000;
      const id = randomUUID(); // One for each attempt.
      await call("record", { id, case: task, robot, process: work, outcome, start, end });
      await call("update_robots", { robots: [{ robot, busy: false }] });
      if (outcome === "succeeded") waiting = waiting.filter((job) => job.task !== task);
    }),
  );
}
