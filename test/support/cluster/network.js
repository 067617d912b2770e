/** A bridge in the test's own network namespace. The test is the node, and each pod has a namespace joined to it. */
import './own-namespaces.js';
import { execFileSync } from 'node:child_process';

export const NODE = { v4: '10.96.0.1', v6: 'fd00::1' };
/** The one host outside the cluster. It too is the test. */
export const OUTSIDE = { name: 'api.payments.test', address: '10.96.2.1' };
export const SERVICE_RANGE = '10.96.0.0/24';

const ip = (args, lines) => execFileSync('ip', [...args, '-batch', '-'], { input: lines.join('\n') });

ip(
  [],
  [
    'link set dev lo up',
    // A bridge with no address of its own changes it as pods join.
    'link add name pods address 02:00:00:00:00:01 type bridge',
    `address add ${NODE.v4}/16 dev pods`,
    `address add ${OUTSIDE.address}/16 dev pods`,
    `address add ${NODE.v6}/64 dev pods nodad`,
    'link set dev pods up',
  ],
);

let pods = 0;

/** In place of a Service's routing, the one pod that runs for it is given its address. */
export function addPodNetwork(serviceAddresses) {
  const name = `pod${++pods}`;
  const address = `10.96.1.${pods}`;
  ip(
    [],
    [
      `netns add ${name}`,
      `link add name ${name} type veth peer name eth0 netns ${name}`,
      `link set dev ${name} master pods up`,
    ],
  );
  ip(
    ['-netns', name],
    [
      'link set dev lo up',
      ...[address, ...serviceAddresses].map((each) => `address add ${each}/16 dev eth0`),
      `address add fd00::1:${pods}/64 dev eth0 nodad`,
      'link set dev eth0 up',
    ],
  );
  return { address, namespaceFile: `/run/netns/${name}` };
}
