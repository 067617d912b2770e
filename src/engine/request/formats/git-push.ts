/**
 * Parses the body of a `git push` over HTTP (gitprotocol-pack): a line for each ref, any push options, then the pack.
 */
import { fold } from '../../fold.js';
import { quoted, type Refusal } from '../../refusal.js';
import { type BodyReader, givenTwice, malformed, sameButForCase, utf8Of } from '../body.js';
import { MAX_OPERATIONS, pastLimit } from '../fields.js';
import type { Json } from '../json-text.js';
import { jsonOperation } from './json-fields.js';

/** The fields of each ref update. A gate binds them all, unless it lists one as free. */
export const REF_FIELDS = ['ref', 'change', 'old', 'new'];
export const OPTIONS_FIELD = 'options[]';

const EXPECTED = 'a git push';
const MAX_LINE = 65_520;
const MAX_OPTION_LENGTH = 16_384;

const OBJECT_ID = '[0-9a-f]{40}(?:[0-9a-f]{24})?';
const COMMAND = new RegExp(`^(${OBJECT_ID}) (${OBJECT_ID}) (.+)$`, 's');
const SHALLOW = new RegExp(`^shallow ${OBJECT_ID}$`);

/** What git-check-ref-format forbids. A lax server could resolve `refs/heads/agent/../main`. */
const BAD_REF = /[\p{C}\s~^:?*[\\]|\.\.|@\{|\/[./]|\.lock(\/|$)|[./]$/u;

const fault = (cause: string): Refusal => malformed(EXPECTED, cause);

interface Packets {
  /** The lines of each section that a flush packet has ended. */
  sections: Buffer[][];
  /** The lines after the last flush packet. */
  lines: Buffer[];
  /** Where the last complete packet ends. */
  offset: number;
  /** How many bytes it takes to read what comes next. */
  wanted: number;
  /** Set if reading stopped at a bad packet length, or at the limit on lines. */
  refusal: Refusal | undefined;
}

/** Splits the bytes before the pack into git's packets (pkt-lines), as far as they are complete and well formed. */
function readPackets(bytes: Buffer): Packets {
  const sections: Buffer[][] = [];
  const lines: Buffer[] = [];
  let offset = 0;
  const stop = (needed: number, refusal?: Refusal): Packets => ({
    sections,
    lines,
    offset,
    wanted: offset + needed,
    refusal,
  });
  for (let count = 0; count <= MAX_OPERATIONS; count++) {
    const size = bytes.toString('latin1', offset, offset + 4);
    if (size.length < 4 || size === 'PACK') return stop(4);
    const length = /^[0-9a-f]{4}$/.test(size) ? parseInt(size, 16) : NaN;
    if (!(length === 0 || (length > 4 && length <= MAX_LINE)))
      return stop(0, fault(`${quoted(size)} is no packet length`));
    if (offset + length > bytes.length) return stop(length);

    if (length > 0) lines.push(bytes.subarray(offset + 4, offset + length));
    else sections.push(lines.splice(0));
    offset += length || 4;
  }
  return stop(0, pastLimit(MAX_OPERATIONS, 'lines before its pack'));
}

/** The ref updates of a push, unchecked. It never throws, so it suits a body that was refused for being malformed. */
export function commandLinesOf(bytes: Buffer): string[] {
  const { sections, lines } = readPackets(bytes);
  return (sections[0] ?? lines).map(String);
}

/** How much of a body must have arrived before it can be read, judging by these first bytes. */
export function bytesBeforePack(beginning: Buffer): number {
  const { wanted, refusal } = readPackets(beginning);
  if (refusal) throw refusal;
  return wanted;
}

/** `bytes` is the whole body, or at least what `bytesBeforePack` asks for. */
export const readGitPush: BodyReader = (bytes) => {
  const { sections, lines, offset, wanted, refusal } = readPackets(bytes);
  if (refusal) throw refusal;
  const hasPack = wanted <= bytes.length;
  if (sections.length === 0 || lines.length > 0 || (!hasPack && offset < bytes.length)) throw fault('it is cut short');
  if (sections.length > 2) throw fault('something other than a pack follows its options');

  const [commands = [], options = []] = sections.map((section) => section.map(lineOf));
  if (options.join('').length > MAX_OPTION_LENGTH) throw pastLimit(MAX_OPTION_LENGTH, 'characters of push options');
  const refs = refsOf(commands.filter((line) => !SHALLOW.test(line)));
  // Before a large push, git sends a lone flush packet to check that it is authorised.
  if (refs.length === 0 && (hasPack || sections.length > 1)) throw fault('it names no ref');
  if (options.length > 0)
    for (const ref of refs)
      ref.set(
        'options',
        options.map((each) => JSON.stringify(each)),
      );

  return {
    contentType: 'application/x-git-receive-pack-request',
    // Nothing needs rewriting: these lines can be written in only one way, and their object ids identify the pack's
    // contents.
    serialise: () => bytes,
    isPlainUnder: () => false,
    operations: () => refs.map(jsonOperation),
  };
};

function lineOf(bytes: Buffer): string {
  return utf8Of(bytes, EXPECTED).replace(/\n$/, '');
}

function refsOf(commands: string[]): Map<string, Json>[] {
  const seen = new Map<string, string>();
  return commands.map((line, index) => {
    // The client's capabilities follow its first command.
    const command = index === 0 ? line.split('\0', 1)[0]! : line;
    if (command === 'push-cert') throw fault('a signed push cannot be checked');
    const [, from = '', to = '', ref = ''] = COMMAND.exec(command) ?? [];
    if (from.length !== to.length || !ref.startsWith('refs/') || BAD_REF.test(ref)) {
      throw fault(`${quoted(ref || command)} is not an update of a well-formed ref`);
    }
    const other = seen.get(fold(ref));
    if (other !== undefined) throw other === ref ? givenTwice(ref) : sameButForCase(ref, other);
    seen.set(fold(ref), ref);

    const change = /^0+$/.test(to) ? 'delete' : /^0+$/.test(from) ? 'create' : 'update';
    const fields = Object.entries({ ref, change, old: from, new: to });
    return new Map(fields.map(([name, text]) => [name, JSON.stringify(text)]));
  });
}
