/** Formats a refusal so that git prints it. */
import { commandLinesOf } from '../../../engine/request/formats/git-push.js';
import type { Dialect } from './dialect.js';

const FLUSH = '0000';
/** Keeps a line well within git's limit of 65,520 bytes for a packet. */
const MAX_REASON = 2000;

/**
 * git prints a text body only while it lists refs. During a push it prints only the server's status for each ref. It
 * reports any ref that we leave out as failed.
 */
export const git: Dialect = ({ refusal: { message }, head, body }) => {
  const commands = head.path.endsWith('/git-receive-pack') && body ? commandLinesOf(body) : [];
  const refs = commands.flatMap((line) => /^\w+ \w+ (refs\/[^\0\s]{1,1000})/.exec(line)?.[1] ?? []);
  if (refs.length === 0) return { contentType: 'text/plain; charset=utf-8', body: `${message}\n` };

  const reason = message.replace(/\p{C}+/gu, ' ').slice(0, MAX_REASON);
  const report = [packet('unpack ok\n'), ...refs.map((ref) => packet(`ng ${ref} ${reason}\n`)), FLUSH];
  const hasBands = commands.some((line) => /\0.*\bside-band-64k\b/.test(line));
  const packets = hasBands ? [...report.map((each) => packet(`\x01${each}`)), FLUSH] : report;
  return { status: 200, contentType: 'application/x-git-receive-pack-result', body: packets.join('') };
};

function packet(text: string): string {
  return (Buffer.byteLength(text) + 4).toString(16).padStart(4, '0') + text;
}
