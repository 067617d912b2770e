/** The interface through which `countersign run` starts an agent, with or without containment. */
import type { Exits } from './exits.js';
import type { Plan } from './plan.js';

export interface Launch {
  command: string[];
  env: NodeJS.ProcessEnv;
  /** If set, this receives the command's output. The command then gets no input, and must end within `CAPTURE_MS`. */
  capture?: ((text: string) => void) | undefined;
}

export const CAPTURE_MS = 60_000;

export interface Sandbox {
  /** The proxy's URL as the agent sees it, including the agent's key. */
  proxyUrl: string;
  /** The hosts that the agent's clients should connect to directly. */
  noProxy: string[];
  /** Whether a client that ignores the proxy variables reaches the proxy all the same. */
  isTransparent: boolean;
  /** Runs the command, and returns its exit code as a shell would report it. */
  run(launch: Launch): Promise<number>;
}

/** A file replacement: at `path`, the agent sees the contents of `source`. */
export interface Substitute {
  path: string;
  source: string;
}

export interface Confines {
  plan: Plan;
  exits: Exits;
  /** The agent's host patterns. */
  hosts: string[];
  /** Those of them that it reaches with any protocol. */
  tcpHosts: string[];
  /** In a learning run, every port that is open on this machine's loopback leads to the proxy too. */
  learns?: boolean | undefined;
  /** This run's own folder, which the agent can read. */
  folder: string;
  /** These apply only on Linux, where the sandbox can mount files. */
  substitutes: Substitute[];
  /** Prints a message for the user. */
  say: (line: string) => void;
  /** Receives the command's error output, so that refused writes can be explained. */
  overhear: (text: string) => void;
}
