/** Opens a sandbox's outbound connections, from outside it: to the proxy, and to the hosts of `--direct`. */
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { isIP, type Socket } from 'node:net';
import { networkInterfaces } from 'node:os';
import ipaddr from 'ipaddr.js';
import { SetupError } from '../config/errors.js';
import { bare, guards, type HostPattern, normalisePattern, portOf, splitPattern } from '../engine/network/hosts.js';
import { connectThrough, dialProxy } from './connect-through.js';
import { connectOut } from './outbound.js';

export interface Target {
  /** With brackets, if it is an IPv6 address. */
  hostname: string;
  port: number;
}

export const LOOPBACK = ['localhost', '127.0.0.1', '[::1]'];

export function isLoopback(hostname: string): boolean {
  const name = bare(hostname);
  return isIP(name)
    ? ['loopback', 'unspecified'].includes(ipaddr.process(name).range())
    : /(^|\.)localhost$/.test(name);
}

export function isThisMachine(address: string): boolean {
  const own = Object.values(networkInterfaces()).flatMap((each) => each ?? []);
  return isLoopback(address) || own.some((each) => each.address === ipaddr.process(address).toString());
}

/** Parses the hosts of `--direct`. As in NO_PROXY, a name also matches its subdomains. */
export function directPatterns(hosts: string[]): HostPattern[] {
  return hosts.flatMap((written) => {
    const host = written.trim().replace(/^\*?\./, '');
    const pattern = normalisePattern(isIP(host) === 6 ? `[${host}]` : host);
    if (pattern === undefined)
      throw new SetupError(`--direct takes hosts, such as localhost:11434, and not "${written}".`);
    const { name, port } = splitPattern(pattern);
    const names = LOOPBACK.includes(name) ? LOOPBACK : isIP(bare(name)) || name === '*' ? [name] : [name, `*.${name}`];
    return names.map((each) => ({ name: each, port }));
  });
}

export class Exits {
  constructor(
    /** The proxy's URL, including the agent's key. */
    readonly proxy: URL,
    readonly direct: HostPattern[],
    readonly control: URL,
    /** The ports on which Countersign listens on this machine. */
    readonly ownPorts: number[],
  ) {}

  isDirect(target: Target): boolean {
    return this.direct.some((pattern) => guards(pattern, { scheme: 'https', ...target }));
  }

  dialProxy(): Socket {
    return dialProxy(this.proxy);
  }

  /** Connects straight to a `--direct` target. Any other target is tunnelled through the proxy. */
  dial(target: Target): Promise<Socket> {
    return this.isDirect(target)
      ? this.#dialDirectly(target)
      : connectThrough(this.proxy, `${target.hostname}:${target.port}`);
  }

  async #dialDirectly({ hostname, port }: Target): Promise<Socket> {
    const found = await lookup(bare(hostname), { all: true });
    const controlPort = portOf(this.control);
    const isControl = port === controlPort && hostname === this.control.hostname;
    if (
      isControl ||
      ([controlPort, ...this.ownPorts].includes(port) && found.some(({ address }) => isThisMachine(address)))
    )
      throw new Error(`${hostname}:${port} is Countersign itself, which no agent may reach`);
    const socket = connectOut({
      host: bare(hostname),
      port,
      autoSelectFamily: true,
      lookup: (_name, _options, answer) => answer(null, found),
    });
    await once(socket, 'connect');
    return socket;
  }
}
