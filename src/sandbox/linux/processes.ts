/** The processes in a sandbox, as `run` signals them from outside. */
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
    /** How many generations below that the agent is. */
    private readonly depth: number,
    private readonly hooks: { abandon(): void; beforeResuming(): void },
  ) {}

  /** Whether the mounts are all made. */
  hasStarted(): boolean {
    return (this.#hasStarted ||= this.#all().length > 0);
  }

  passOnSignals(isInteractive: boolean): void {
    const toAgent = (name: NodeJS.Signals): void => {
      const agent = this.#agent();
      if (agent === undefined) this.hooks.abandon();
      else signal(agent, name);
    };
    // As a terminal would send it.
    const toGroup = (name: NodeJS.Signals): void =>
      this.hasStarted() ? signal(-this.init()!, name) : this.hooks.abandon();
    const isAtTerminal = !isInteractive && [0, 1, 2].some((descriptor) => isatty(descriptor));
    for (const name of PASSED_ON) process.on(name, toAgent);
    for (const name of FROM_THE_KEYBOARD) process.on(name, isAtTerminal ? toGroup : toAgent);
    if (!isAtTerminal) return;
    process.on('SIGWINCH', () => this.hasStarted() && toGroup('SIGWINCH'));
    process.on('SIGTSTP', () => this.suspend(process.pid));
  }

  /** Stops the sandbox and then `whom`, 0 being our whole job. It has the terminal, so it goes on only in the foreground. */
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
    // `script` stops itself once it learns that its child was stopped.
    const [script] = frozen;
    if (this.depth > 1 && script) this.#waking ??= setInterval(() => signal(script, 'SIGCONT'), WAKE_EVERY_MS).unref();
  }

  /** Resolves when none is left. The first process outlives all others. */
  async end(): Promise<void> {
    clearInterval(this.#waking);
    while (this.#anyIsLeft()) await setTimeout(1);
  }

  /** For when this process is about to exit, and so cannot wait for an event. */
  killAll(): void {
    while (this.#anyIsLeft()) this.hooks.abandon();
  }

  /** Once none is, the first one's id may become another process's. */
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
