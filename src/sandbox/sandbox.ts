/** What `run` needs of a way to start an agent, whether that contains it or not. */
import type { Exits } from './exits.js';
import type { Plan } from './plan.js';

export interface Launch {
  command: string[];
  env: NodeJS.ProcessEnv;
  /** Takes the command's output in place of our own streams. The command then gets no input, and `CAPTURE_MS` to end. */
  capture?: ((text: string) => void) | undefined;
}

export const CAPTURE_MS = 60_000;

export interface Sandbox {
  /** Where the agent finds the proxy, with its key. */
  proxyUrl: string;
  /** The hosts that its clients should dial themselves. */
  noProxy: string[];
  /** Whether a client that ignores the proxy variables reaches the proxy all the same. */
  isTransparent: boolean;
  /** Gives the exit code, as a shell would. */
  run(launch: Launch): Promise<number>;
}

/** At `path`, the agent reads what `source` holds. */
export interface Substitute {
  path: string;
  source: string;
}

export interface Confines {
  plan: Plan;
  exits: Exits;
  /** The agent's host patterns. */
  hosts: string[];
  /** This run's own folder, which the agent can read. */
  folder: string;
  /** These hold only where the sandbox can mount. */
  substitutes: Substitute[];
  /** Tells the person something. */
  say: (line: string) => void;
  /** To be given what the command says of its errors. */
  overhear: (text: string) => void;
}
