/**
 * Checks the TLS ClientHello that opens an undecrypted tunnel, which is the only part of one that the proxy can read.
 */
import { Duplex } from 'node:stream';
import { TLSSocket } from 'node:tls';
import { ambiguous, quoted, type Refusal } from '../../engine/refusal.js';

const HANDSHAKE = 0x16;
const RECORD_HEAD = 5;
const MESSAGE_HEAD = 4;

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
export async function helloFault(bytes: Buffer, hostname: string): Promise<Refusal | undefined> {
  const fault = (what: string): Refusal => {
    const why = `${hostname} is a tunnel host, so the connection must open with one TLS hello naming it, but ${what}`;
    return Object.assign(ambiguous('host_mismatch', `${why}.`), { cause: new Error(why) });
  };
  if (!isTls(bytes)) return fault('it is not TLS');

  const record = bytes.subarray(0, recordEnd(bytes));
  const heads = RECORD_HEAD + MESSAGE_HEAD;
  const helloEnd = record.length < heads ? Infinity : heads + record.readUIntBE(RECORD_HEAD + 1, 3);
  if (helloEnd > record.length) return fault('the hello is split over several records');
  if (helloEnd < record.length || isTls(bytes.subarray(record.length))) return fault('a second one follows');

  const name = await serverNameIn(record);
  if (name === undefined) return fault('the hello gives no single, readable name');
  return name.toLowerCase().replace(/\.$/, '') === hostname ? undefined : fault(`the hello names ${quoted(name)}`);
}

/**
 * Has OpenSSL parse a copy of the hello as far as the server name, and discards its reply. OpenSSL rejects a repeated
 * name or extension.
 */
function serverNameIn(record: Buffer): Promise<string | undefined> {
  return new Promise((resolve) => {
    const done = (name?: string): void => {
      resolve(name);
      setImmediate(() => reader.destroy());
    };
    const copy = new Duplex({ read: () => undefined, write: (_alert, _encoding, written) => written() });
    const reader = new TLSSocket(copy, { isServer: true, SNICallback: (name) => done(name) });
    for (const event of ['error', 'end', 'close']) reader.on(event, () => done());
    reader.resume();
    copy.push(record);
    copy.push(null);
  });
}
