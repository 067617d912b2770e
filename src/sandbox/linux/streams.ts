/**
 * Sets up the agent's standard streams. The agent runs in its own session, so it cannot inject input into the user's
 * terminal. An interactive agent gets its own terminal from `script`, and we relay the keystrokes and the output.
 */
import { once } from 'node:events';
import { closeSync, constants, createReadStream, fstatSync, openSync, writeFileSync } from 'node:fs';
import { Socket } from 'node:net';
import { join } from 'node:path';
import type { Duplex, Readable } from 'node:stream';
import { isatty } from 'node:tty';
import { isInBackground } from '../proc.js';
import type { Confines, Launch } from '../sandbox.js';
import { makePipe } from './pipe.js';
import { openScreen, type Screen } from './screen.js';
import { sizeOf, stty } from './terminal.js';
import type { Tools } from './tools.js';

const CTRL_Z = 0x1a;
/** If the agent stops within this time of a Ctrl-Z, we assume that the user wants their shell back. */
const CTRL_Z_MS = 2000;

export class Streams {
  /** For descriptors 0 to 4. Under `script`, 3 reports a stop and 4 is standard error. */
  readonly stdio: (number | 'ignore' | 'pipe')[];
  readonly #relays: Promise<unknown>[] = [];
  readonly #theirs: number[] = [];
  #settings = '';
  #suspendAskedAt = -Infinity;

  static async open(tools: Tools, confines: Confines, launch: Launch): Promise<Streams> {
    const isHidden = isInBackground();
    const isSeen = (descriptor: number): boolean => !launch.capture && isatty(descriptor) && !isHidden;
    const isInteractive = isSeen(0) && isSeen(1);
    const screen = isSeen(2) && !isInteractive ? await openScreen(tools) : undefined;
    return new Streams(tools, confines, launch, isInteractive, screen, isHidden);
  }

  private constructor(
    private readonly tools: Tools,
    private readonly confines: Confines,
    private readonly launch: Launch,
    readonly isInteractive: boolean,
    private readonly screen: Screen | undefined,
    isHidden: boolean,
  ) {
    const { capture } = launch;
    const relayTo = (stream: NodeJS.WriteStream): number => this.#relay((from) => this.#show(from, stream));
    if (capture) {
      const output = this.#relay((from) => from.setEncoding('utf8').on('data', capture));
      this.stdio = ['ignore', output, output, 'ignore', 'ignore'];
    } else if (this.isInteractive) {
      this.stdio = ['pipe', relayTo(process.stdout), 'ignore', 'pipe', isatty(2) ? 'ignore' : relayTo(process.stderr)];
    } else {
      const errors = screen ? this.#relayScreen(screen) : relayTo(process.stderr);
      // A background agent gets no terminal, or it could read what the user types to another program.
      const output = isSameFile(1, 2) ? errors : isatty(1) && isHidden ? relayTo(process.stdout) : 1;
      // Copy an input file through a pipe. Otherwise the agent could reopen it for writing through /proc.
      const input = fstatSync(0).isFile() ? this.#copyOfInput() : isatty(0) && isHidden ? 'ignore' : 0;
      this.stdio = [input, output, errors, 'ignore', 'ignore'];
    }
  }

  /** Returns the command to start in the sandbox, and how many levels below the first process the agent will be. */
  wrapped(): Launch & { depth: number } {
    const { command, env } = this.launch;
    if (!this.isInteractive) return { command, env, depth: 1 };
    this.#settings = this.#stty('-g').trim();
    // Pass these through `env`: SHELL is overridden below, and a shell drops variables whose names it considers
    // invalid.
    const carried = Object.entries(env).filter(([name]) => name === 'SHELL' || !/^[a-z_]\w*$/i.test(name));
    // `env` would mistake a program with `=` in its path for a variable. `nice -n0` is there only to separate them.
    const words = [
      '/usr/bin/env',
      ...carried.map(([name, value]) => `${name}=${value}`),
      this.tools('nice'),
      '-n0',
      '--',
    ];
    const file = join(this.confines.folder, 'start.sh');
    // Without job control the agent's process group would be orphaned, and the kernel would not let Ctrl-Z stop it.
    const script = [
      `${quoted([this.tools('stty'), this.#settings, ...sizeOf(process.stdout)])}`,
      `set -m; trap : INT QUIT; exec ${isatty(2) ? '4>&2 ' : ''}2>/dev/null`,
      `(exec ${quoted([...words, ...command])} 2>&4 3>&- 4>&-); status=$?`,
      'while kill -0 %%; do echo >&3; read -r _ <&3; fg >/dev/null; status=$?; done; exit $status',
    ];
    writeFileSync(file, script.join('\n'));
    return {
      command: [this.tools('script'), '--quiet', '--return', '--command', `. ${quoted([file])}`, '/dev/null'],
      env: { ...env, SHELL: '/bin/sh' },
      depth: 3,
    };
  }

  /** `suspend` stops this job, and returns once it is continued. */
  attach(stdio: readonly unknown[], init: () => number | undefined, suspend: () => void): void {
    for (const descriptor of this.#theirs) closeSync(descriptor);
    if (!this.isInteractive) return;
    const [keys, , , stops] = stdio as Duplex[];
    const resize = (): void => void stty(this.tools, `/proc/${init()}/root/dev/pts/0`, ...sizeOf(process.stdout));
    this.#stty('raw', '-echo');
    process.stdout.on('resize', resize);
    process.stdin.on('error', () => undefined).pipe(keys!.on('error', () => undefined));
    process.stdin.on('data', (typed: Buffer) => typed.includes(CTRL_Z) && (this.#suspendAskedAt = performance.now()));
    // Our job may include other programs, so suspend it only if the user pressed Ctrl-Z.
    stops!
      .on('error', () => undefined)
      .on('data', () => {
        if (performance.now() - this.#suspendAskedAt < CTRL_Z_MS) {
          this.#suspendAskedAt = -Infinity;
          this.#stty(this.#settings);
          suspend();
          this.#stty('raw', '-echo');
          resize();
        }
        stops!.write('\n');
      });
  }

  /** Resolves when the last of the output is shown. */
  async detach(): Promise<void> {
    this.screen?.close();
    await Promise.all(this.#relays);
    if (!this.isInteractive) return;
    process.stdin.pause();
    this.#stty(this.#settings);
  }

  #show(from: Readable, to: NodeJS.WriteStream): void {
    from.pipe(to, { end: false });
    from.on('data', (chunk: Buffer) => this.confines.overhear(chunk.toString()));
    to.on('error', () => from.destroy());
  }

  #relay(read: (from: Socket) => void): number {
    const [reading, writing] = this.#pipe();
    const from = new Socket({ fd: reading, writable: false });
    read(from);
    this.#relays.push(once(from, 'close'));
    this.#theirs.push(writing);
    return writing;
  }

  #relayScreen({ descriptor, output }: Screen): number {
    this.#show(output, process.stderr);
    this.#relays.push(once(output, 'close'));
    this.#theirs.push(descriptor);
    return descriptor;
  }

  #copyOfInput(): number {
    const [reading, writing] = this.#pipe();
    const blocking = openSync(`/proc/self/fd/${reading}`, 'r');
    closeSync(reading);
    createReadStream('', { fd: 0, autoClose: false }).pipe(
      new Socket({ fd: writing, readable: false }).on('error', () => undefined),
    );
    this.#theirs.push(blocking);
    return blocking;
  }

  /** Makes a real pipe, because `> /dev/stderr` fails on a socket. */
  #pipe(): [reading: number, writing: number] {
    return makePipe(this.tools, this.confines.folder, (path) => [
      openSync(path, constants.O_RDONLY | constants.O_NONBLOCK),
      openSync(path, 'w'),
    ]);
  }

  #stty(...args: string[]): string {
    return stty(this.tools, undefined, ...args);
  }
}

function isSameFile(first: number, second: number): boolean {
  const [one, other] = [fstatSync(first), fstatSync(second)];
  return one.dev === other.dev && one.ino === other.ino;
}

function quoted(words: string[]): string {
  return words.map((word) => `'${word.replaceAll("'", String.raw`'\''`)}'`).join(' ');
}
