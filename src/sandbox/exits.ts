/** The ways out of a sandbox: to the proxy, and to the hosts of `--direct`. They are dialled from outside it. */
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { request } from 'node:http';
import { isIP, type Socket } from 'node:net';
import { networkInterfaces } from 'node:os';
import ipaddr from 'ipaddr.js';
import { SetupError } from '../config/errors.js';
import { bare, guards, type HostPattern, normalisePattern, portOf, splitPattern } from '../engine/network/hosts.js';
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

/** As in NO_PROXY, a name takes in the names below it. */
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
    /** With the agent's key. */
    readonly proxy: URL,
    readonly direct: HostPattern[],
    readonly control: URL,
    /** Those on which Countersign listens on this machine. */
    readonly ownPorts: number[],
  ) {}

  isDirect(target: Target): boolean {
    return this.direct.some((pattern) => guards(pattern, { scheme: 'https', ...target }));
  }

  dialProxy(): Socket {
    return connectOut({ host: bare(this.proxy.hostname), port: portOf(this.proxy) });
  }

  /** A connection to the target itself if it is direct, and otherwise a tunnel through the proxy. */
  dial(target: Target): Promise<Socket> {
    return this.isDirect(target) ? this.#dialDirectly(target) : this.#tunnel(target);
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

  async #tunnel({ hostname, port }: Target): Promise<Socket> {
    const authority = `${hostname}:${port}`;
    const credential = Buffer.from(`${this.proxy.username}:${this.proxy.password}`).toString('base64');
    const asking = request({
      method: 'CONNECT',
      path: authority,
      headers: { host: authority, 'proxy-authorization': `Basic ${credential}` },
      createConnection: () => this.dialProxy(),
    });
    const [answer, socket] = (await once(asking.end(), 'connect')) as [
      { statusCode: number; statusMessage: string },
      Socket,
    ];
    if (answer.statusCode === 200) return socket;
    socket.destroy();
    throw new Error(`the proxy answered ${answer.statusCode} ${answer.statusMessage}`);
  }
}
