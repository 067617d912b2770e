# docs/deployment.md explains these in the order that you need them.

image:
  # Build it from the Dockerfile, and push it where the cluster can pull it.
  repository: countersign
  # Default: the chart's appVersion.
  tag: ''
  # For the chart's own pods. An injected pod uses its own.
  pullSecrets: []

# sidecar: a webhook adds the proxy and the egress lock to each labelled pod.
# deployment: one shared proxy behind a NetworkPolicy, for clusters where no init container may have NET_ADMIN.
mode: sidecar

# Set it where pods have IPv6 addresses.
ipv6: false

# For mode: deployment, the namespaces where agents run. Each gets the NetworkPolicy and the proxy's CA certificate.
agentNamespaces: []

# countersign.yaml, less its listen addresses, its folders and its injector, which the chart sets.
config: {}

# The files beside countersign.yaml, by path: skills/payments/SKILL.md, rules.yaml, corporate-ca.pem.
files: {}

control:
  # An existing Secret whose keys are control's variables. It must have COUNTERSIGN_DATABASE_URL.
  secret: countersign-control
  replicas: 2
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 1Gi }
  # The certificate that control shows to proxies. By default the chart makes one, and keeps it across upgrades.
  tls:
    # An existing Secret with tls.crt, tls.key and ca.crt. The certificate must name control's Service, as NAME.NAMESPACE.svc.
    secret: ''
    # Has cert-manager issue it. injector.certManager.enabled switches this on too.
    certManager: false
  ingress:
    enabled: false
    className: ''
    host: ''
    tlsSecret: ''
    annotations: {}

migrations:
  # Runs `db migrate` before each install and upgrade.
  enabled: true
  # Default: control.secret. Name another to migrate as a different database user.
  secret: ''

proxy:
  # A Secret with a key for each of the operator's credentials. It need not exist.
  credentialsSecret: countersign-credentials
  # Default: control's Service, over TLS. With a URL of your own, the chart sets up no TLS for control.
  controlUrl: ''
  resources:
    requests: { cpu: 50m, memory: 128Mi }
    limits: { memory: 512Mi }

  # The rest is for mode: deployment.
  replicas: 2
  # An existing Secret with a proxy's ca-key.pem, and the text of its ca.pem. Default: the chart makes a CA.
  ca: { secret: '', certificate: '' }
  # Agents reach the proxy by its Service's address. Set one to know it in advance. Default: Kubernetes chooses.
  clusterIP: ''
  # Lets agents' pods use the cluster's DNS. A query can carry data out without passing the proxy.
  allowDns: false
  # Which pods of agentNamespaces the NetworkPolicy holds. Default: all.
  agentSelector: {}

injector:
  replicas: 2
  resources:
    requests: { cpu: 20m, memory: 96Mi }
    limits: { memory: 256Mi }
  certManager:
    # Off, the chart makes the certificate and keeps it across upgrades.
    enabled: false

# These need the Prometheus Operator. See docs/monitoring.md.
monitoring:
  # For both objects: the labels by which your Prometheus selects them.
  labels: {}
  podMonitor:
    enabled: false
    interval: 30s
    # Where to look, beside the release's own. Default: everywhere.
    namespaces: []
  prometheusRule:
    enabled: false

# For the chart's own pods.
podAnnotations: {}
nodeSelector: {}
tolerations: []
priorityClassName: ''
