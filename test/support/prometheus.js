import { join } from 'node:path';
import { stringify } from 'yaml';
import { folderWith } from './folders.js';
import { freePort, spawnProgram } from './processes.js';
import { eventually } from './waiting.js';

/** A Prometheus of the test's own, which scrapes `urls` as the job `countersign`. Resolves once it has scraped each. */
export async function startPrometheus(t, urls, ruleFile) {
  const settings = {
    global: { scrape_interval: '1s', evaluation_interval: '1s' },
    rule_files: [ruleFile],
    scrape_configs: [{ job_name: 'countersign', static_configs: [{ targets: urls.map((url) => new URL(url).host) }] }],
  };
  const folder = folderWith({ 'prometheus.yml': stringify(settings) });
  const address = `127.0.0.1:${await freePort()}`;
  const server = spawnProgram(t, 'prometheus', [
    `--config.file=${join(folder, 'prometheus.yml')}`,
    `--storage.tsdb.path=${join(folder, 'data')}`,
    `--web.listen-address=${address}`,
  ]);
  await eventually('Prometheus is ready', () => {
    if (server.isOver) throw new Error(`Prometheus exited: ${server.stderr}`);
    return server.stderr.includes('Server is ready to receive web requests');
  });

  const prometheus = {
    async get(path, parameters) {
      const response = await fetch(`http://${address}/api/v1/${path}?${new URLSearchParams(parameters)}`);
      const { data, error } = await response.json();
      if (error) throw new Error(`${error}, in ${JSON.stringify(parameters)}`);
      return data;
    },
    /** Each series of an instant query, as its labels and a `value`. */
    async query(query) {
      const { result } = await prometheus.get('query', { query });
      return result.map(({ metric, value }) => ({ ...metric, value: Number(value[1]) }));
    },
    /** Waits until a query has a result. */
    until: (query) =>
      eventually(`Prometheus has ${query}`, async () => {
        const series = await prometheus.query(query);
        return series.length > 0 && series;
      }),
  };
  await prometheus.until(`sum(up) == ${urls.length}`);
  return prometheus;
}
