/** An agent's kubeconfig, as docs/skills/kubernetes.md gives it. */
export const kubeconfig = (cluster) =>
  JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'agent',
    clusters: [{ name: 'main', cluster }],
    users: [{ name: 'agent', user: { token: 'placeholder' } }],
    contexts: [{ name: 'agent', context: { cluster: 'main', user: 'agent', namespace: 'shop' } }],
  });
