// A VDA 5050 master control that asks `crewlog serve --mqtt` who should carry each load:
//     CREWLOG_TOKEN=... node master.cjs mqtt://127.0.0.1:1883 http://127.0.0.1:8642 dock:ward hall:dock
const { MasterController, createUuid } = require("vda-5050-lib");
const [brokerUrl, service, ...loads] = process.argv.slice(2);
const master = new MasterController({ interfaceName: "uagv", vdaVersion: "2.0.0", transport: { brokerUrl } }, {});
const metres = { dock: 0, hall: 10, ward: 20 };
const pallet = [{ key: "stationType", value: "floor" }, { key: "loadType", value: "EPAL" }];
const action = (actionType) => ({ actionId: createUuid(), actionType, blockingType: "HARD", actionParameters: pallet });

async function ask(name, body) {
  const headers = { Authorization: `Bearer ${process.env.CREWLOG_TOKEN}` };
  const reply = await fetch(`${service}/${name}`, { method: "POST", headers, body: JSON.stringify(body) });
  if (!reply.ok) throw new Error((await reply.json()).error);
  return reply.json();
}

async function carry(robot, { place, dropoff }) {
  const [{ Here, Maker }] = await ask("query", { goal: "at(R, Here), live_robot(R, Maker)", R: robot });
  const stops = [...(Here === place ? [] : [[Here, []]]), [place, [action("pick")]], [dropoff, [action("drop")]]];
  const nodes = stops.map(([nodeId, actions], n) => (
    { nodeId, actions, sequenceId: 2 * n, released: true, nodePosition: { x: metres[nodeId], y: 0, mapId: "site" } }));
  const edges = nodes.slice(1).map(({ nodeId }, n) => (
    { edgeId: `e${n}`, sequenceId: 2 * n + 1, released: true, startNodeId: nodes[n].nodeId, endNodeId: nodeId, actions: [] }));
  const order = { orderId: createUuid(), orderUpdateId: 0, nodes, edges };
  await new Promise((onOrderProcessed) => master.assignOrder({ manufacturer: Maker, serialNumber: robot }, order, { onOrderProcessed }));
  console.log(`${robot}: ${place} to ${dropoff}`); // crewlog has heard how it went from the broker.
}

master.start().then(async () => {
  let tasks = loads.map((load, n) => ({ task: `load${n}`, process: "transport", place: load.split(":")[0], dropoff: load.split(":")[1] }));
  while (tasks.length) {
    const { assignments, unassigned } = await ask("allocate", { tasks });
    if (!assignments.length) throw new Error(unassigned[0].reason);
    await Promise.all(assignments.map(({ task, robots: [robot] }) => carry(robot, tasks.find((each) => each.task === task))));
    tasks = tasks.filter((each) => !assignments.some(({ task }) => task === each.task));
  }
  await master.stop();
});
