/** Chooses which of a gate's bound fields an approver reads first. */
import type { Gate } from './gate.js';
import { wordsOf } from './labels.js';
import { parametersOf, parseTemplate } from './matching/paths/template.js';
import { BATCH_COPY, BATCH_SIZE, STREAM_PROTOCOL } from './request/fields.js';

type Described = Pick<Gate, 'matches' | 'binds' | 'show' | 'payee' | 'must_test' | 'amount' | 'facts' | 'upgrade'>;

const PAYEE =
  /(^| )(payee|recipients?|receiver|beneficiary|destination|customer|vendor|supplier|merchant|iban|to|cc|bcc)( (id|name|email|account|address|number))?$/;

/** The fields that say who is paid or written to. If the skill does not say, they are guessed from their names. */
export function payeeFieldsOf({ payee, facts, binds, matches, amount }: Described): string[] {
  if (payee) return payee;
  const named = (pattern: RegExp): string[] => binds.filter((field) => pattern.test(wordsOf(field).join(' ')));
  const likely = binds.filter((field) => field === facts?.vendor || named(PAYEE).includes(field));
  if (likely.length > 0 || !amount) return likely;
  // An account in the path is usually the payer's own.
  const parameters = parametersOf(parseTemplate(matches));
  return named(/^account( (id|number))?$/).filter((field) => !parameters.includes(field));
}

/** The bound fields that are not the amount or its currency, which an approver sees as money. */
export function fieldsBesideMoney({ binds, amount }: Described): string[] {
  return binds.filter((field) => field !== amount?.field && field !== amount?.currency_field);
}

/**
 * The fields for a request's row in the queue: the skill's choice, or else all of them. The payee and the sensitive
 * fields are always among them, so that a `show` list cannot hide a second recipient.
 */
export function decidingFieldsOf(gate: Described): string[] {
  const payee = payeeFieldsOf(gate);
  const chosen = gate.show?.map(({ field }) => field) ?? [...payee, ...fieldsBesideMoney(gate)];
  if (gate.upgrade) chosen.push(STREAM_PROTOCOL);
  return [...new Set([...chosen, ...payee, ...(gate.must_test ?? []), BATCH_SIZE, BATCH_COPY])];
}
