/** The `reload` command: applies the operator's files to the server on this machine. */
import { reloadServer } from '../reload-server.js';

export function reload(config: string | undefined): Promise<void> {
  return reloadServer(config, console.log);
}
