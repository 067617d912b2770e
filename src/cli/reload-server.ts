/** Has the server on this machine read its files again, and prints the result. */
import { Faults, SetupError } from '../config/errors.js';
import { findConfiguration, loadSettings } from '../config/load.js';
import { askLocally } from '../server/local-socket.js';

const NOT_RELOADED = 'Not reloaded: the server keeps the configuration that it had.';

export async function reloadServer(config: string | undefined, print: (line: string) => void): Promise<void> {
  const reloaded = await askLocally(
    { dataDir: dataDirOf(config), config },
    { command: 'reload' },
    'To reload a separate proxy or control, or a server elsewhere, send it SIGHUP.',
  );
  if ('faults' in reloaded) throw new SetupError([...reloaded.faults, NOT_RELOADED].join('\n'));

  const { applied, needRestart } = reloaded.changes;
  print(`Reloaded ${reloaded.file}.${applied.length + needRestart.length === 0 ? ' Nothing had changed.' : ''}`);
  for (const line of applied) print(`  ${line}`);
  if (needRestart.length > 0) print(`Restart the server to apply ${needRestart.join(', ')}.`);
}

/** The file says where the server's socket is, so a fault in it can stop the command before the server is asked. */
function dataDirOf(config: string | undefined): string {
  try {
    return loadSettings(findConfiguration(config)).settings.data_dir;
  } catch (error) {
    throw error instanceof Faults ? new SetupError(`${error.message}\n${NOT_RELOADED}`) : error;
  }
}
