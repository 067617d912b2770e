/** Registers the Prometheus metrics of the Slack app. */
import { Counter, Gauge, type Registry } from 'prom-client';

export interface SlackMetrics {
  connected: Gauge<'workspace'>;
  calls: Counter<'method' | 'result'>;
  clicks: Counter<'result'>;
}

/** `sockets` returns each workspace that has a Slack app, and whether its socket is open. */
export function slackMetrics(registry: Registry, sockets: () => [string, boolean][]): SlackMetrics {
  return {
    connected: new Gauge({
      name: 'countersign_slack_connected',
      help: "1 if this replica has an open socket to the workspace's Slack app, and 0 if not.",
      labelNames: ['workspace'],
      registers: [registry],
      collect() {
        this.reset();
        for (const [workspace, isOpen] of sockets()) this.set({ workspace }, Number(isOpen));
      },
    }),
    calls: new Counter({
      name: 'countersign_slack_calls_total',
      help: "Calls to Slack's Web API.",
      labelNames: ['method', 'result'],
      registers: [registry],
    }),
    clicks: new Counter({
      name: 'countersign_slack_clicks_total',
      help: 'Clicks on Approve or Decline in Slack.',
      labelNames: ['result'],
      registers: [registry],
    }),
  };
}
