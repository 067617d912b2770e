/** The egress lock: an init container whose firewall rules let only the sidecar connect out of the pod. */
import type { Container } from './pod.js';

export const LOCK = 'countersign-lock';
export const SIDECAR_USER = 7480;

/**
 * - An `inet` table covers IPv4 and IPv6 alike.
 * - Deleting it first, in the same transaction, lets the container run again when the pod's sandbox restarts.
 * - `established` lets the pod answer its callers and its probes. Only the sidecar can begin a connection.
 * - Neighbour discovery comes from the kernel, which has no user, and IPv6 does not work without it.
 * - `reject` makes a client that ignores the proxy fail at once. `drop` would leave it hanging.
 */
const RULES = `table inet countersign
delete table inet countersign
table inet countersign {
  chain output {
    type filter hook output priority filter; policy drop;
    oif "lo" accept
    meta skuid ${SIDECAR_USER} accept
    ct state established accept
    icmpv6 type { nd-neighbor-solicit, nd-neighbor-advert, nd-router-solicit, mld2-listener-report } accept
    meta l4proto tcp reject with tcp reset
    reject
  }
}
`;

/**
 * The pod's first init container. It runs `nft` directly, so that none of our code runs as root and the rules are
 * visible in the pod's spec.
 */
export function lockContainer(image: string): Container {
  return {
    name: LOCK,
    image,
    command: ['nft', RULES],
    resources: { requests: { cpu: '10m', memory: '16Mi' }, limits: { cpu: '500m', memory: '64Mi' } },
    securityContext: {
      // In Kubernetes, an added capability takes effect only for root.
      runAsUser: 0,
      runAsNonRoot: false,
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { add: ['NET_ADMIN'], drop: ['ALL'] },
      seccompProfile: { type: 'RuntimeDefault' },
    },
  };
}
