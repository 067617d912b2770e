/** The sandbox's DNS server. It gives each name its own loopback address, and never forwards a query. */
import type { Socket } from 'node:dgram';
import packets from 'dns-packet';
import { parseAuthority } from '../../engine/network/hosts.js';

/** The addresses are in 127.128.0.0/16. The limit matters because each name may need several listening sockets. */
const MAX_NAMES = 10_000;
const [NO_SUCH_NAME, FAILED] = [3, 2];

export class Names {
  readonly #addresses = new Map<string, Promise<string>>();
  readonly #names = new Map<string, string>();

  /** `prepare` is awaited before a name's address is first given out. */
  constructor(private readonly prepare: (name: string, address: string) => Promise<unknown>) {}

  nameAt(address: string): string | undefined {
    return this.#names.get(address);
  }

  serve(socket: Socket): void {
    socket.on('message', (query, { port, address }) => {
      // Ignore a packet that is not a valid query.
      this.#answer(query).then(
        (answer) => socket.send(answer, port, address, () => undefined),
        () => undefined,
      );
    });
  }

  async #answer(query: Buffer): Promise<Buffer> {
    const { id, questions = [] } = packets.decode(query);
    const { name, type } = questions[0]!;
    const hostname = parseAuthority(name)?.hostname;
    const address = hostname !== undefined && type === 'A' ? await this.#addressOf(hostname) : undefined;
    const code = hostname === undefined ? NO_SUCH_NAME : type === 'A' && !address ? FAILED : 0;
    return packets.encode({
      type: 'response',
      id,
      flags: packets.RECURSION_DESIRED | packets.RECURSION_AVAILABLE | code,
      questions,
      answers: address ? [{ type: 'A', name, ttl: 3600, data: address }] : [],
    });
  }

  #addressOf(name: string): Promise<string> | undefined {
    const count = this.#addresses.size + 1;
    if (!this.#addresses.has(name) && count <= MAX_NAMES) {
      const address = `127.128.${count >> 8}.${count & 255}`;
      this.#names.set(address, name);
      this.#addresses.set(
        name,
        this.prepare(name, address).then(() => address),
      );
    }
    return this.#addresses.get(name);
  }
}
