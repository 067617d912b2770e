/** Puts an approval's values, and the warnings that the console shows beside them, into lines of plain text. */
import { BODY_LABELS, caveatsOf, payeeWordsOf, similarInWords } from '../../engine/approval-words.js';
import { reveal } from '../../engine/hidden-characters.js';
import type { Fields } from '../../engine/request/fields.js';
import { fieldsIn } from '../approvals/asked.js';
import type { readApprovalDetail } from '../approvals/detail.js';
import type { Similar } from '../approvals/similar.js';

export type Detail = Awaited<ReturnType<typeof readApprovalDetail>>;

/** Each line starts with our own words, and has no line break. So an agent's text cannot pass for a line. */
export interface Line {
  text: string;
  /** Names a warning that may appear after the message is posted, and that a person must see before they approve. */
  alert?: string;
}

const RIGHT_TO_LEFT = /[\u0590-\u08FF\uFB1D-\uFDFF\uFE70-\uFEFC\u{10800}-\u{10FFF}\u{1E800}-\u{1EFFF}]/u;

/** A run of spaces is counted, because it could push the text after it to the start of the next line. */
export function visible(text: string): string {
  const shown = reveal(text).replaceAll(/\p{Zs}{3,}/gu, ({ length }) => `[${length} spaces]`);
  // Otherwise right-to-left text could change the order of what is around it.
  return RIGHT_TO_LEFT.test(shown) ? `\u2068${shown}\u2069` : shown;
}

function quoted(text: string): string {
  return `"${visible(text.replaceAll(/["\\]/g, '\\$&'))}"`;
}

function valueOf(json: string): string {
  return json.replaceAll(/"(?:[^"\\]|\\.)*"/gs, (text) => quoted(JSON.parse(text) as string));
}

export function timeOf(at: Date | string): string {
  return `${new Date(at).toISOString().slice(0, 16).replace('T', ' ')} UTC`;
}

/** A field that the skill does not label may have been named by the agent. */
function labelOf({ labels }: Detail, field: string): string {
  return Object.hasOwn(labels, field) ? visible(labels[field]!) : (BODY_LABELS.get(field) ?? `Field ${quoted(field)}`);
}

const LONG = 200;

/** Long values come last, so that a mail's body cannot push a recipient out of sight. */
function valueLines(approval: Detail, bound: Fields, undeclared: Fields): string[] {
  const { when, names, amount_field, money } = approval;
  const picked = Object.entries(when ?? {}).flatMap(([field, value]): [string, string][] =>
    bound.has(field) ? [] : [[field, JSON.stringify(value)]],
  );
  return [
    ...[...picked, ...bound].map(([field, json]) => {
      const name = Object.hasOwn(names, field) ? `, which is ${quoted(names[field]!)}` : '';
      const amount = field === amount_field && money ? ` = ${money.display}` : '';
      return `• ${labelOf(approval, field)}: ${valueOf(json)}${name}${amount}`;
    }),
    ...[...undeclared].map(
      ([field, json]) => `• ${BODY_LABELS.get(field) ?? `Undeclared field ${quoted(field)}`}: ${valueOf(json)}`,
    ),
  ].toSorted((a, b) => Math.max(a.length, LONG) - Math.max(b.length, LONG));
}

function similarLine(approval: Detail, similar: Similar): Line {
  const { likeness, result, at, money, agent_id, answered_by, differs, note } = similar;
  const verb = result === 'declined' ? 'Declined' : 'Approved';
  const text = [
    `${similarInWords(similar)}: ${timeOf(at)}${money ? `, ${money.display}` : ''}, from ${agent_id}.`,
    result !== 'open' && `${verb} by ${visible(answered_by?.name ?? 'a policy')}.`,
    differs.length > 0 && `It differs in ${differs.map((field) => labelOf(approval, field)).join(', ')}.`,
    note && `Note: ${quoted(note)}`,
  ]
    .filter(Boolean)
    .join(' ');
  if (likeness === 'like' && result !== 'declined') return { text };
  // Someone who has seen that a repeat was approved learns nothing new when it is sent.
  const stage = result === 'open' || result === 'declined' ? result : 'approved';
  return { text: `Warning: ${text}`, alert: `${likeness}-${stage}` };
}

function payeeLines(approval: Detail): string[] {
  const { payees } = approval;
  if (!payees) return [];
  const [fresh, known] = payeeWordsOf(approval);
  const unseen = payees.compared.filter(({ last }) => !last).map(({ json }) => valueOf(json));
  const seen = payees.compared.flatMap(({ json, last }) =>
    last ? `${valueOf(json)}, last ${last.money ? `${last.money.display} ` : ''}on ${timeOf(last.at)}` : [],
  );
  return [
    unseen.length > 0 && `${fresh}: no request of this kind has been sent for ${unseen.join(' or ')}.`,
    seen.length > 0 && `${known}: ${seen.join('; ')}.`,
    payees.not_compared > 0 &&
      `Warning: ${payees.not_compared} of those that it goes to were not compared with the record, so they may be new.`,
  ].filter((line) => line !== false);
}

export function factsOf(approval: Detail): Line[] {
  const { method, host, path, risk, findings, why, would_auto_approve, similar } = approval;
  const [bound, undeclared] = [fieldsIn(approval.bound.text), fieldsIn(approval.undeclared.text)];
  const lines = (texts: string[]): Line[] => texts.map((text) => ({ text }));
  return [
    { text: `Request: ${visible(`${method} ${host}${path}`)}` },
    ...lines(valueLines(approval, bound, undeclared)),
    ...similar.map((each) => similarLine(approval, each)),
    ...lines([
      ...payeeLines(approval),
      ...caveatsOf({ ...approval, bound: [...bound], undeclared: [...undeclared] }).map(({ title, text }) =>
        visible(title ? `Warning: ${title}. ${text}` : text),
      ),
      ...findings.map(({ severity, message }) => `Warning from a spend rule (${severity}): ${visible(message)}`),
      ...(would_auto_approve ? ['A policy in trial would have approved this. Your answer counts in its trial.'] : []),
    ]),
    { text: `Risk: ${risk}. Held because ${visible(why)}.`, alert: `${risk}-risk` },
  ];
}
