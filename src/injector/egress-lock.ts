import type { Container } from './pod.js';

export const LOCK = 'countersign-lock';
export const SIDECAR_USER = 7480;

/**
 * - An `inet` table covers IPv4 and IPv6 alike.
 * - Deleting it first, in the same transaction, lets the step run again when the pod's sandbox restarts.
 * - `established` lets the pod answer its callers and its probes. Only the sidecar can begin a connection.
 * - Neighbour discovery comes from the kernel, which has no user, and IPv6 does not work without it.
 * - A rejection fails a client that ignores the proxy at once, where a drop would leave it hanging.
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

/** The pod's first step. It is `nft` itself, so that nothing of ours runs as root and the rules show in the pod. */
export function lockContainer(image: string): Container {
  return {
    name: LOCK,
    image,
    command: ['nft', RULES],
    resources: { requests: { cpu: '10m', memory: '16Mi' }, limits: { cpu: '500m', memory: '64Mi' } },
    securityContext: {
      // Kubernetes gives an added capability to root alone.
      runAsUser: 0,
      runAsNonRoot: false,
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { add: ['NET_ADMIN'], drop: ['ALL'] },
      seccompProfile: { type: 'RuntimeDefault' },
    },
  };
}
