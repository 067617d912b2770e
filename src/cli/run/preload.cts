/**
 * Routes through the proxy the Node clients that ignore HTTPS_PROXY.
 *
 * Unless the sandbox redirects connections itself, `countersign run` has every Node process load this first. It runs
 * inside other people's programs, so it prints nothing, and loads undici only when fetch is first called.
 */
import http = require('node:http');
import https = require('node:https');
import net = require('node:net');
import stream = require('node:stream');
import tls = require('node:tls');
import type { Dispatcher } from 'undici';

type Target = tls.ConnectionOptions & { socketPath?: string; headers?: unknown };
type Connected = (error: Error | null, socket?: net.Socket) => void;

const { env } = process;
const connectTls = tls.connect;

if (env.HTTPS_PROXY) {
  const proxy = new URL(env.HTTPS_PROXY);
  patchFetch();
  patchAgents(proxy, http.Agent, (socket) => socket);
  patchAgents(proxy, https.Agent, (socket, target) => connectTls({ ...target, socket }));
  patchTlsConnect(proxy);
}

/**
 * Every copy of undici, including Node's own, looks for its global dispatcher under one of two symbols. From Node 24,
 * Node has already set the first. undici 8 reads the second, and if that is unset it replaces both with a dispatcher
 * that connects directly.
 */
function patchFetch(): void {
  const names = [1, 2].map((version) => Symbol.for(`undici.globalDispatcher.${version}`));
  let dispatcher: Dispatcher | undefined;
  const loaded = (): Dispatcher =>
    (dispatcher ??= new (require('undici') as typeof import('undici')).EnvHttpProxyAgent());
  const onFirstUse = new Proxy(
    {},
    {
      get(_target, key) {
        const value: unknown = Reflect.get(loaded(), key);
        return typeof value === 'function' ? value.bind(dispatcher) : value;
      },
    },
  );
  for (const name of names.filter((each) => !(each in globalThis)))
    Object.defineProperty(globalThis, name, { value: onFirstUse, writable: true });
}

/** Patches only how an Agent, or a subclass of it, opens a connection. Its pool and options are unchanged. */
function patchAgents(
  proxy: URL,
  { prototype }: typeof http.Agent,
  finish: (socket: net.Socket, target: Target) => net.Socket,
): void {
  type Create = (this: { options?: { proxyEnv?: unknown } }, target: Target, connected?: Connected) => unknown;
  const agents = prototype as unknown as { createConnection: Create };
  const create = agents.createConnection;
  agents.createConnection = function (...args) {
    const [target, connected] = args;
    if (typeof connected !== 'function' || this.options?.proxyEnv || goesDirect(proxy, target))
      return create.apply(this, args);
    return void tunnel(proxy, target)
      .then((socket) => finish(socket, target))
      .then((socket) => connected(null, socket), connected);
  };
}

/**
 * Patches `tls.connect` for HTTP clients that use no Agent. An undici pool is recognised by offering HTTP in ALPN, and
 * `ws` by having `headers` in its options.
 */
function patchTlsConnect(proxy: URL): void {
  const connect = (...args: unknown[]): tls.TLSSocket => {
    const [first, second] = args;
    const target = (
      typeof first === 'object' ? first : { ...(args[2] as Target), port: first, host: second }
    ) as Target;
    const alpnProtocols = Array.isArray(target?.ALPNProtocols) ? target.ALPNProtocols : [];
    const isHttp =
      alpnProtocols.some((offer) => offer === 'http/1.1' || offer === 'h2') || target?.headers !== undefined;
    if (!isHttp || goesDirect(proxy, target)) {
      return Reflect.apply(connectTls, tls, args) as tls.TLSSocket;
    }

    // The caller needs a socket synchronously. So start TLS on a placeholder stream, and pipe that to the tunnel later.
    const opening = tunnel(proxy, target);
    const [readable, writable] = [new stream.PassThrough(), new stream.PassThrough()];
    const socket = stream.Duplex.from({ readable, writable });
    const secured = connectTls({ ...target, socket }, args.find((each) => typeof each === 'function') as () => void);
    const whenOpen = (act: (raw: net.Socket) => void): tls.TLSSocket => {
      opening.then(act, (error: Error) => secured.destroy(error));
      return secured;
    };
    whenOpen((raw) => writable.pipe(raw.on('error', (error) => secured.destroy(error))).pipe(readable));
    secured.ref = () => whenOpen((raw) => raw.ref());
    secured.unref = () => whenOpen((raw) => raw.unref());
    return secured.once('close', () => whenOpen((raw) => raw.destroy()));
  };
  Object.assign(tls, { connect });
}

function authorityOf({ host, port }: Target): string {
  return `${net.isIPv6(host ?? '') ? `[${host}]` : host || 'localhost'}:${port}`.toLowerCase();
}

/** True for a Unix socket, an existing connection, the proxy itself, or a host in NO_PROXY. */
function goesDirect(proxy: URL, target: Target): boolean {
  if (target.socketPath || target.path || target.socket) return true;
  const authority = authorityOf(target);
  if (authority === `${proxy.hostname}:${proxy.port || 80}`) return true;
  return (env.NO_PROXY ?? '').split(',').some((entry) => {
    const ending = `.${entry
      .trim()
      .toLowerCase()
      .replace(/^\*?\./, '')}`;
    return [ending, `${ending}:${target.port}`].some((each) => `.${authority}`.endsWith(each));
  });
}

function tunnel(proxy: URL, target: Target): Promise<net.Socket> {
  const authority = authorityOf(target);
  const credential = Buffer.from(`${proxy.username}:${proxy.password}`).toString('base64');
  return new Promise((resolve, reject) => {
    http
      .request({
        method: 'CONNECT',
        path: authority,
        headers: { host: authority, 'proxy-authorization': `Basic ${credential}` },
        createConnection: () => net.connect(Number(proxy.port || 80), proxy.hostname.replace(/^\[|\]$/g, '')),
      })
      .on('connect', ({ statusCode, statusMessage }, socket) => {
        if (statusCode === 200) return resolve(socket.setNoDelay());
        socket.destroy();
        reject(new Error(`Not sent: Countersign answered ${statusCode} ${statusMessage}.`));
      })
      .on('error', reject)
      .end();
  });
}
