# Control and the proxy both read this. docs/configuration.md lists every key.

# These are paths inside the containers, where compose.yaml mounts its volumes.
data_dir: /var/lib/countersign
trust_dir: /run/countersign/trust
skills_dir: /srv/skills

proxy:
  listen: 0.0.0.0:7480
control:
  listen: 0.0.0.0:7481
  public_url: http://127.0.0.1:7481
metrics:
  listen: 0.0.0.0:7482

# The highest risk that any policy may approve without a person: none, low, medium or high.
auto_approve_max_risk: none

workspaces:
  main:
    agents:
      billing:
        skills: [payments]
        hosts: [example.com]
        approve_new_hosts: true
