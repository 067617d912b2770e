/**
 * Checks the TLS ClientHello that opens an undecrypted tunnel, which is the only part of one that the proxy can read.
 */
import { Duplex, Transform } from 'node:stream';
import { TLSSocket } from 'node:tls';
import { callbackify } from 'node:util';
import { ambiguous, quoted, type Refusal } from '../../engine/refusal.js';

const HANDSHAKE = 0x16;
const RECORD_HEAD = 5;
const MESSAGE_HEAD = 4;
/** The bytes that open a ClientHello, by position. Another protocol may well share the first. */
const HELLO_START = [HANDSHAKE, 3, undefined, undefined, undefined, 1];
/** How OpenSSL fails once it has accepted a hello with no name, since it has no certificate to answer with. */
const NO_CERTIFICATE = ['ERR_SSL_NO_SHARED_CIPHER', 'ERR_SSL_NO_SUITABLE_SIGNATURE_ALGORITHM'];

export function isTls(bytes: Buffer): boolean {
  return bytes[0] === HANDSHAKE;
}

function recordEnd(bytes: Buffer): number {
  return RECORD_HEAD + bytes.readUInt16BE(3);
}

/** Whether enough bytes have arrived for `helloFault`. TCP may deliver one record in any number of pieces. */
export function holdsFirstRecord(bytes: Buffer): boolean {
  return !isTls(bytes) || (bytes.length >= RECORD_HEAD && bytes.length >= recordEnd(bytes));
}

/**
 * Returns a refusal unless the hello clearly names `hostname`. A server that hosts many sites picks one by that name,
 * so any other name could reach a site that is not allowed.
 */
export async function helloFault(
  bytes: Buffer,
  hostname: string,
  kind: 'tunnel' | 'TCP' = 'tunnel',
): Promise<Refusal | undefined> {
  const fault = (what: string): Refusal => {
    const opening = kind === 'TCP' ? 'TLS must open with one hello' : 'the connection must open with one TLS hello';
    const why = `${hostname} is a ${kind} host, so ${opening} naming it, but ${what}`;
    return Object.assign(ambiguous('host_mismatch', `${why}.`), { cause: new Error(why) });
  };
  if (!isTls(bytes)) return fault('it is not TLS');

  const record = bytes.subarray(0, recordEnd(bytes));
  const heads = RECORD_HEAD + MESSAGE_HEAD;
  const helloEnd = record.length < heads ? Infinity : heads + record.readUIntBE(RECORD_HEAD + 1, 3);
  if (helloEnd > record.length) return fault('the hello is split over several records');
  if (helloEnd < record.length || isTls(bytes.subarray(record.length))) return fault('a second one follows');

  const name = await serverNameIn(record);
  // Many database clients send no name.
  if (name === '' && kind === 'TCP') return undefined;
  if (!name) return fault('the hello gives no single, readable name');
  return name.toLowerCase().replace(/\.$/, '') === hostname ? undefined : fault(`the hello names ${quoted(name)}`);
}

/** Passes on what a client sends to a TCP host. If that opens with a ClientHello, it fails with any `helloFault`. */
export function helloGuard(hostname: string): Transform {
  let held: Buffer | undefined = Buffer.alloc(0);
  return new Transform({
    transform(chunk: Buffer, _encoding, done) {
      if (!held) return done(null, chunk);
      const first = (held = Buffer.concat([held, chunk]));
      const isHello = HELLO_START.every((byte, at) => byte === undefined || (first[at] ?? byte) === byte);
      if (isHello && (first.length < HELLO_START.length || !holdsFirstRecord(first))) return done();
      held = undefined;
      if (isHello) callbackify(() => helloFault(first, hostname, 'TCP'))((error, fault) => done(error ?? fault, first));
      else done(null, first);
    },
    flush: (done) => done(null, held),
  });
}

/**
 * Has OpenSSL parse a copy of the hello as far as the server name, and discards its reply. OpenSSL rejects a repeated
 * name or extension. Gives an empty name for a valid hello that has none.
 */
function serverNameIn(record: Buffer): Promise<string | undefined> {
  return new Promise((resolve) => {
    const done = (name?: string): void => {
      resolve(name);
      setImmediate(() => reader.destroy());
    };
    const copy = new Duplex({ read: () => undefined, write: (_alert, _encoding, written) => written() });
    const reader = new TLSSocket(copy, { isServer: true, SNICallback: (name) => done(name) });
    reader.on('error', ({ code = '' }: NodeJS.ErrnoException) => done(NO_CERTIFICATE.includes(code) ? '' : undefined));
    for (const event of ['end', 'close']) reader.on(event, () => done());
    reader.resume();
    copy.push(record);
    copy.push(null);
  });
}
