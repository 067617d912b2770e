/** Puts an approval into lines for the terminal. `print` then makes their hidden characters visible. */
import type { z } from 'zod';
import type { approvalDetail } from '../../control/approvals/detail.js';
import { stringify } from '../../control/responses/json.js';
import { requestAtHost } from '../../engine/acts.js';
import { caveatsOf, labelIn, payeeWordsOf, similarInWords } from '../../engine/approval-words.js';
import type { Received } from '../api/control-api.js';
import { timeInWords } from '../api/output.js';

export type Approval = Received<z.infer<typeof approvalDetail>>;
type Field = [name: string, json: string];

const LONG = 200;

/** Each value is written as JSON, so that "500" differs from 500, and a string cannot end before its closing quote. */
export const fieldsOf = (values: object): Field[] =>
  Object.entries(values).map(([name, value]) => [name, stringify(value)]);

/** Long ones come first, so that a mail's body cannot push a recipient off the top of the screen. */
const longFirst = (fields: Field[]): Field[] =>
  fields.toSorted(([, a], [, b]) => Math.max(b.length, LONG) - Math.max(a.length, LONG));

/** A field's own name may be the agent's choice, so one that is not a plain word goes in quotes. */
function nameOf(labels: Approval['labels'], field: string): string {
  const name = /^[\w.:[\]-]+$/.test(field) ? field : JSON.stringify(field);
  const label = labelIn(labels, field);
  return label.toLowerCase() === field.toLowerCase().replaceAll('_', ' ') || label === field
    ? name
    : `${label} (${name})`;
}

export function valueLine(
  [field, json]: Field,
  { labels, names, amount_field, money }: Pick<Approval, 'labels' | 'names' | 'amount_field' | 'money'>,
): string {
  const known = Object.hasOwn(names, field) ? ` = ${JSON.stringify(names[field])}` : '';
  const amount = field === amount_field && money ? ` = ${money.display}` : '';
  return `${nameOf(labels, field)}: ${json}${known}${amount}`;
}

function section(title: string, lines: (string | false | null)[]): string[] {
  const shown = lines.filter((line) => typeof line === 'string');
  return shown.length === 0 ? [] : [title, ...shown.map((line) => `  ${line}`), ''];
}

/** What decides the answer comes last, nearest to the question. */
export function linesOf(approval: Approval): string[] {
  const { id, agent_id, method, host, path, when, risk, why, money, findings, would_auto_approve } = approval;
  const [bound, undeclared] = [fieldsOf(approval.bound), fieldsOf(approval.undeclared)];
  const picked = fieldsOf(when ?? {}).filter(([field]) => !Object.hasOwn(approval.bound, field));
  return [
    ...section(`Approval ${id}`, background(approval)),
    ...section(
      'Undeclared values, which the skill does not describe',
      longFirst(undeclared).map(([field, json]) => `${nameOf({}, field)}: ${json}`),
    ),
    ...section('The request', [
      `${method} ${host}${path}`,
      ...longFirst([...picked, ...bound]).map((field) => valueLine(field, approval)),
    ]),
    ...section('Before you answer', [
      undeclared.length > 0 && `Approving also sends the undeclared values above: ${undeclared.length} in all.`,
      ...approval.similar.map((similar) => similarLine(similar, approval)),
      ...payeeLines(approval),
      ...caveatsOf({ ...approval, bound, undeclared }).map(({ title, text }) => (title ? `${title}. ${text}` : text)),
      ...findings.map(({ rule_name, severity, message }) => `Spend rule ${rule_name} (${severity}): ${message}`),
      would_auto_approve && `A policy in trial, ${would_auto_approve}, would have approved this.`,
      ...peopleLines(approval),
      `Held because ${why}.`,
      `Agent: ${agent_id}. Risk: ${risk}.${money ? ` Amount: ${money.display}.` : ''}`,
    ]),
  ];
}

function background(approval: Approval): (string | false | null)[] {
  const { status, created_at, expires_at, times_asked, skill_id, requires, matches, prose } = approval;
  return [
    `Asked: ${timeInWords(created_at)}${times_asked > 1 ? `, ${times_asked} times` : ''}`,
    status === 'open' && `Expires: ${timeInWords(expires_at)}`,
    skill_id !== null && requires !== 'unlisted' && `Operation: ${matches} in ${skill_id}`,
    prose ? `What it does: ${prose.trim().replace(/\s*\n\s*/g, ' ')}` : null,
  ];
}

function peopleLines(approval: Approval): (string | false | null)[] {
  const { requested_by, escalated_at, answers, approvers_needed, asked_role_ids } = approval;
  const requesters = requested_by.map(({ email, name }) => (name === null ? email : `${name} (${email})`));
  return [
    requesters.length > 0 && `Requested by ${requesters.join(', ')}.`,
    escalated_at && `Escalated on ${timeInWords(escalated_at)}, so it is put to ${asked_role_ids.join(' or ')}.`,
    ...answers.map(({ by, decision, at, extent, up_to, note }) => {
      const unit = extent === 'unit' ? `, with a unit grant${up_to ? ` of up to ${up_to.display} a request` : ''}` : '';
      const answer = `${decision === 'approve' ? 'Approved' : 'Declined'} by ${by.name} (${by.email}), ${timeInWords(at)}${unit}.`;
      return note ? `${answer} Note: ${JSON.stringify(note)}` : answer;
    }),
    approvers_needed > 1 && progressInWords(approval),
  ];
}

export function progressInWords(progress: Pick<Approval, 'approvers_needed' | 'approvers_so_far'>): string {
  return `It needs ${progress.approvers_needed} people to approve it, and has ${progress.approvers_so_far}.`;
}

function similarLine(similar: Approval['similar'][number], { labels }: Approval): string {
  const { result, at, money, agent_id, answered_by, differs, note } = similar;
  return [
    `${similarInWords(similar)}: ${timeInWords(at)}${money ? `, ${money.display}` : ''}, from ${agent_id}.`,
    result !== 'open' && `${result === 'declined' ? 'Declined' : 'Approved'} by ${answered_by?.name ?? 'a policy'}.`,
    differs.length > 0 && `It differs in ${differs.map((field) => nameOf(labels, field)).join(', ')}.`,
    note && `Note: ${JSON.stringify(note)}`,
  ]
    .filter(Boolean)
    .join(' ');
}

function payeeLines(approval: Approval): string[] {
  const [isNew, isKnown] = payeeWordsOf(approval);
  const { compared = [], not_compared = 0 } = approval.payees ?? {};
  const lines = compared.map(({ json, last }) => {
    if (!last) return `${isNew}: no request of this kind has been sent for ${json}.`;
    const amount = last.money ? `${last.money.display} ` : '';
    return `${isKnown}: ${json}, last ${amount}on ${timeInWords(last.at)}, approved by a ${last.via}.`;
  });
  const rest = `Not compared with the record: ${not_compared} of those that it goes to, so they may be new.`;
  return not_compared > 0 ? [...lines, rest] : lines;
}

/** Such as "this charge of £12.00 at api.example.com". */
export const inWords = (approval: Pick<Approval, 'requires' | 'skill_id' | 'host' | 'money'>): string =>
  requestAtHost(approval, 'this ');
