/** Signals, suspends and waits for a sandbox's processes, from outside it. */
import { setTimeout } from 'node:timers/promises';
import { isatty } from 'node:tty';
import { FROM_THE_KEYBOARD, PASSED_ON } from '../child.js';
import { descendantsOf, hasEnded, innerPidOf, isInBackground, signal, stateOf } from '../proc.js';

const WAKE_EVERY_MS = 100;

export class Processes {
  #waking: NodeJS.Timeout | undefined;
  #hasStarted = false;
  #hasEnded = false;

  constructor(
    /** The sandbox's first process, which leads its session. */
    private readonly init: () => number | undefined,
    /** How many levels below that process the agent is in the process tree. */
    private readonly depth: number,
    private readonly hooks: { abandon(): void; beforeResuming(): void },
  ) {}

  /** Whether the first process has started a child, which means that all the mounts are made. */
  hasStarted(): boolean {
    return (this.#hasStarted ||= this.#all().length > 0);
  }

  passOnSignals(isInteractive: boolean): void {
    const toAgent = (name: NodeJS.Signals): void => {
      const agent = this.#agent();
      if (agent === undefined) this.hooks.abandon();
      else signal(agent, name);
    };
    // Signals the whole process group, as a terminal would.
    const toGroup = (name: NodeJS.Signals): void =>
      this.hasStarted() ? signal(-this.init()!, name) : this.hooks.abandon();
    const isAtTerminal = !isInteractive && [0, 1, 2].some((descriptor) => isatty(descriptor));
    for (const name of PASSED_ON) process.on(name, toAgent);
    for (const name of FROM_THE_KEYBOARD) process.on(name, isAtTerminal ? toGroup : toAgent);
    if (!isAtTerminal) return;
    process.on('SIGWINCH', () => this.hasStarted() && toGroup('SIGWINCH'));
    process.on('SIGTSTP', () => this.suspend(process.pid));
  }

  /**
   * Stops the sandbox's processes and then `whom`, where 0 means our whole job. The sandbox can use the terminal, so it
   * resumes only when we are in the foreground.
   */
  suspend(whom: number): void {
    const frozen = new Set<number>();
    const running = (): number[] =>
      this.#all().flatMap(({ pid }) => (frozen.has(pid) || stateOf(pid) === 'T' ? [] : pid));
    for (let fresh = running(); fresh.length > 0; fresh = running())
      for (const pid of fresh) if (frozen.add(pid)) signal(pid, 'SIGSTOP');
    do process.kill(whom, whom === 0 ? 'SIGTSTP' : 'SIGSTOP');
    while (isInBackground());
    this.hooks.beforeResuming();
    for (const pid of [...frozen].toReversed()) signal(pid, 'SIGCONT');
    // `script` stops itself when it learns that its child was stopped, so keep continuing it.
    const [script] = frozen;
    if (this.depth > 1 && script) this.#waking ??= setInterval(() => signal(script, 'SIGCONT'), WAKE_EVERY_MS).unref();
  }

  /** Resolves when every process has ended. The first process is always the last to end. */
  async end(): Promise<void> {
    clearInterval(this.#waking);
    while (this.#anyIsLeft()) await setTimeout(1);
  }

  /** Kills every process and waits synchronously, for when this process is exiting and cannot wait for an event. */
  killAll(): void {
    while (this.#anyIsLeft()) this.hooks.abandon();
  }

  /** Remembers that the first process has ended, because its pid may then be reused. */
  #anyIsLeft(): boolean {
    const init = this.init();
    this.#hasEnded ||= init === undefined || hasEnded(init);
    return !this.#hasEnded;
  }

  #all(): { pid: number; parent: number }[] {
    const init = this.init();
    return init === undefined ? [] : descendantsOf(init);
  }

  #agent(): number | undefined {
    const all = this.#all();
    let pid = this.init();
    for (let generation = 0; generation < this.depth; generation++) {
      const children = all.filter(({ parent }) => parent === pid).map((child) => child.pid);
      [pid] = children.toSorted((a, b) => innerPidOf(a) - innerPidOf(b));
    }
    return pid;
  }
}
