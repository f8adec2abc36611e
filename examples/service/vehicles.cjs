// Virtual VDA 5050 vehicles of vda-5050-lib, at the dock, in a world that runs ten times as fast:
//
//     node vehicles.cjs mqtt://127.0.0.1:1883 agv1 agv2

const { AgvController, VirtualAgvAdapter } = require("vda-5050-lib");

const [brokerUrl, ...names] = process.argv.slice(2);

for (const serialNumber of names) {
  new AgvController(
    { manufacturer: "acme", serialNumber },
    { interfaceName: "uagv", vdaVersion: "2.0.0", transport: { brokerUrl } },
    { agvAdapterType: VirtualAgvAdapter, publishStateInterval: 1000 },
    { timeLapse: 10, initialPosition: { mapId: "site", x: 0, y: 0, theta: 0, lastNodeId: "dock" } },
  ).start();
}
