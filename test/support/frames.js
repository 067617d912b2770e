/** HTTP/2 written frame by frame, for what no library would send. */
import { wireOf } from './wire.js';

export const [DATA, HEADERS, RST_STREAM, SETTINGS, PING, GOAWAY, WINDOW_UPDATE, CONTINUATION] = [
  0, 1, 3, 4, 6, 7, 8, 9,
];
export const [END_STREAM, END_HEADERS] = [1, 4];

export function frame(type, flags, id, payload = '') {
  const bytes = Buffer.from(payload, 'latin1');
  const head = Buffer.alloc(9);
  head.writeUIntBE(bytes.length, 0, 3);
  head.set([type, flags], 3);
  head.writeUInt32BE(id, 5);
  return Buffer.concat([head, bytes]).toString('latin1');
}

export const numbers = (...values) =>
  values.map((value) => Buffer.from(value.toString(16).padStart(8, '0'), 'hex').toString('latin1')).join('');

/** An HPACK string, with no Huffman coding. */
function literal(text) {
  const length = text.length < 127 ? [text.length] : [127];
  for (let rest = text.length - 127; rest >= 0; rest = rest < 128 ? -1 : rest >> 7)
    length.push((rest % 128) + (rest < 128 ? 0 : 128));
  return String.fromCharCode(...length) + text;
}

/** A header block of any size, as HEADERS and CONTINUATION frames. */
export function headers(id, pairs, flags = 0) {
  const block = pairs.map(([name, value]) => `\0${literal(name)}${literal(value)}`).join('');
  const pieces = block.match(/[^]{1,16384}/g);
  const last = (index) => (index === pieces.length - 1 ? END_HEADERS : 0);
  return pieces
    .map((piece, index) => frame(index ? CONTINUATION : HEADERS, (index ? 0 : flags) | last(index), id, piece))
    .join('');
}

/** The whole frames in a wire's text. */
export function framesIn(text) {
  const [bytes, frames] = [Buffer.from(text, 'latin1'), []];
  for (let at = 0, end; at + 9 <= bytes.length && (end = at + 9 + bytes.readUIntBE(at, 3)) <= bytes.length; at = end)
    frames.push({
      type: bytes[at + 3],
      flags: bytes[at + 4],
      id: bytes.readUInt32BE(at + 5),
      payload: bytes.subarray(at + 9, end),
    });
  return frames;
}

/** An agent's HTTP/2 connection. `outcome(id)` waits for a stream's end, and gives its body or its reset. */
export async function openFrames(t, agent, { host }) {
  const wire = wireOf(await agent.tunnel(host, { protocols: ['h2'] }));
  t.teardown(() => wire.socket.destroy());
  wire.write(`PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n${frame(SETTINGS, 0, 0)}`);
  wire.find = async (test) => framesIn(await wire.until((text) => framesIn(text).some(test))).find(test);
  await wire.find(({ type }) => type === SETTINGS);
  wire.write(frame(SETTINGS, 1, 0));
  wire.head = (method, path, more = {}) =>
    Object.entries({ ':method': method, ':scheme': 'https', ':authority': host, ':path': path, ...more });
  wire.outcome = async (id) => {
    const ends = ({ type, flags }) => type === RST_STREAM || (type <= HEADERS && flags & END_STREAM);
    const last = await wire.find((each) => each.type === GOAWAY || (each.id === id && ends(each)));
    if (last.type > HEADERS) return { reset: last.payload.readUInt32BE(last.type === GOAWAY ? 4 : 0) };
    const body = framesIn(wire.text).flatMap((each) => (each.id === id && each.type === DATA ? each.payload : []));
    return JSON.parse(Buffer.concat(body));
  };
  return wire;
}
