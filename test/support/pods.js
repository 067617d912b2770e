/** The least that lets a container be locked in. */
export const CONFINED = { runAsUser: 1000, allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } };

export const container = (name, more = {}) => ({ name, image: 'agent:1', securityContext: CONFINED, ...more });

let pods = 0;

/** A pod with one container, `agent`. `spec` and `agent` add to them. */
export function agentPod({ labels, spec, agent } = {}) {
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: `agent-${++pods}`, labels },
    spec: { containers: [container('agent', agent)], ...spec },
  };
}
