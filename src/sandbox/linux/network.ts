/** Listens inside a sandbox on every address that the agent may connect to, and relays each connection outside. */
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { isIP, type Server, type Socket } from 'node:net';
import { bare, guards, type HostPattern, isWebPort, splitPattern } from '../../engine/network/hosts.js';
import { eachOnce } from '../each-once.js';
import { isLoopback, isThisMachine } from '../exits.js';
import { frontProxy } from '../front-proxy.js';
import { splice } from '../outbound.js';
import { listeningPorts } from '../proc.js';
import { outputOf } from '../programs.js';
import type { Confines } from '../sandbox.js';
import { Names } from './names.js';
import type { Namespace } from './namespace.js';
import type { Tools } from './tools.js';

/** Each connection uses our file descriptors. If they ran out, we could not maintain the sandbox's protections. */
const MAX_CONNECTIONS = 2000;
const MAX_FAILURES_TOLD = 50;

export class Network {
  readonly #names = new Names((name, address) => this.#listenFor(name, address));
  readonly #bound = new Set<string>();
  /** Sandbox addresses that stand for this machine and that `--direct` names without a port, or a learning run may ask for. */
  readonly #mirrored = new Set<string>();
  readonly #patterns: HostPattern[];
  readonly #say: (line: string) => void;
  #connections = 0;

  constructor(
    private readonly namespace: Namespace,
    private readonly confines: Confines,
  ) {
    this.#patterns = [...confines.hosts.map(splitPattern), ...confines.exits.direct];
    this.#say = eachOnce(confines.say, MAX_FAILURES_TOLD);
  }

  /** Starts listening. Returns the proxy's port inside the sandbox. */
  async open(tools: Tools): Promise<number> {
    const { namespace, confines } = this;
    const addresses = [...new Set(this.#patterns.map(({ name }) => name))].filter((name) => isIP(bare(name)));
    for (const address of addresses.filter((each) => !isLoopback(each)))
      await outputOf(namespace.enter([tools('ip'), 'address', 'add', bare(address), 'dev', 'lo']));

    // Use the proxy's real port, so that the agent's servers get no port conflict that they would not get outside.
    const port = Number(confines.exits.proxy.port) || 7480;
    const [dns, front] = await Promise.all([
      namespace.bind('udp', '127.0.0.1', 53),
      namespace.bind('tcp', '127.0.0.1', port),
      ...[80, 443].flatMap((web) => [this.#listen('0.0.0.0', web), this.#listen('::1', web)]),
      ...['127.0.0.1', '::1'].map((address) => this.#listenFor('localhost', address)),
      ...addresses.map((address) => this.#listenFor(address, bare(address))),
    ]);
    if (confines.learns) for (const address of ['127.0.0.1', '::1']) this.#mirrored.add(address);
    await this.mirror();
    this.#names.serve(dns);
    this.#accept(front, frontProxy(confines.exits));
    return port;
  }

  /** Listens on the mirrored addresses at each port that the host has opened, except Countersign's own. */
  async mirror(): Promise<void> {
    if (this.#mirrored.size === 0) return;
    const { control, ownPorts, proxy } = this.confines.exits;
    const own = [...ownPorts, Number(control.port), Number(proxy.port)];
    const ports = listeningPorts().filter((port) => !own.includes(port));
    await Promise.all([...this.#mirrored].flatMap((address) => ports.map((port) => this.#listen(address, port))));
  }

  async #listenFor(hostname: string, address: string): Promise<void> {
    const covers = (pattern: HostPattern): boolean =>
      guards(pattern, { scheme: 'https', hostname, port: pattern.port ?? 0 });
    // `*` does not apply to loopback, so that it cannot take a port from the agent's own servers.
    const named = this.#patterns.filter(
      (pattern) => covers(pattern) && !(pattern.name === '*' && isLoopback(hostname)),
    );
    const ports = named.flatMap(({ port }) => port ?? (isIP(address) === 6 ? [80, 443] : []));
    await Promise.all(ports.map((port) => this.#listen(address, port)));

    if (!this.confines.exits.direct.some((pattern) => pattern.port === undefined && covers(pattern))) return;
    const found = await lookup(bare(hostname), { all: true }).catch(() => []);
    if (found.some((each) => isThisMachine(each.address))) this.#mirrored.add(address);
    await this.mirror();
  }

  /** Does nothing if the agent is already using the port. */
  async #listen(address: string, port: number): Promise<void> {
    const isCovered = isWebPort(port) && isIP(address) === 4 && address !== '0.0.0.0';
    if (isCovered || this.#bound.has(`${address} ${port}`)) return;
    this.#bound.add(`${address} ${port}`);
    const server = await this.namespace.bind('tcp', address, port).catch(() => undefined);
    if (server) this.#accept(server, (client) => void this.#carry(client, port));
  }

  #accept(server: Server, serve: (client: Socket) => void): void {
    server.on('error', () => undefined);
    server.on('connection', (client) => {
      client.once('close', () => this.#connections--);
      if (++this.#connections <= MAX_CONNECTIONS) return serve(client);
      this.#say(`a connection was refused, since the agent has ${MAX_CONNECTIONS} open.`);
      client.destroy();
    });
  }

  async #carry(client: Socket, port: number): Promise<void> {
    client.allowHalfOpen = true;
    client.on('error', () => undefined);
    let hostname = '';
    try {
      hostname = await this.#hostnameOf(client, port);
      const socket = await this.confines.exits.dial({ hostname, port });
      if (client.destroyed) socket.destroy();
      else splice(client, socket);
    } catch (error) {
      if (!client.destroyed) this.#say(`a connection to ${hostname}:${port} failed: ${(error as Error).message}.`);
      client.destroy();
    }
  }

  async #hostnameOf(client: Socket, port: number): Promise<string> {
    const address = client.localAddress ?? '';
    const hostname = this.#names.nameAt(address) ?? (isIP(address) === 6 ? `[${address}]` : address);
    if (!['127.0.0.1', '[::1]'].includes(hostname)) return hostname;
    if (this.confines.exits.isDirect({ hostname, port })) return 'localhost';
    // The client of a TCP host does not say which name it used, and may wait for the server to speak first.
    const tcpNames = this.confines.tcpHosts.map(splitPattern).flatMap((each) => (each.port === port ? each.name : []));
    const tcpName = tcpNames.includes(hostname)
      ? hostname
      : tcpNames.find((name) => /^([\w-]+\.)*localhost$/.test(name));
    if (tcpName !== undefined) return tcpName;
    // `localhost` and its subdomains share this address. To learn which name the client used, if any, read its TLS
    // ClientHello or Host header.
    await once(client, 'readable');
    const first = client.read() as Buffer | null;
    if (first) client.unshift(first);
    const text = first?.toString('latin1') ?? '';
    const name = (
      text.startsWith('\x16') ? /((?:[a-z\d-]+\.)*localhost)/ : /\nhost: *((?:[\w-]+\.)*localhost)\b/i
    ).exec(text);
    return name?.[1]?.toLowerCase() ?? hostname;
  }
}
