/** Converts the gate form into a skill's approval block. Settings that the form has no control for are unchanged. */
import { invalid } from '../../api/client.js';
import { textIn } from '../../components/form.js';
import { readAll, readEach } from '../../components/reading.js';
import { toMinor } from '../../components/whole-units.js';
import type { Approval, Operation } from './draft.js';

/** Returns the fields whose role the user can choose. Path parameters are left out, because they are always bound. */
export function choosableFields({ fields, approval }: Operation): string[] {
  return fields.filter((field) => !approval.matches.replace('*}', '}').includes(`{${field}}`));
}

/** Returns the fields that are bound once the user has chosen these. */
export function bindsWith(operation: Operation, chosen: string[]): string[] {
  const fields = choosableFields(operation);
  return [...operation.approval.binds.filter((field) => !fields.includes(field)), ...chosen];
}

export function payeeOf({ payee = [] }: Approval): string[] {
  return [payee].flat();
}

export function approvalIn(form: FormData, operation: Operation): Approval {
  const { approval } = operation;
  const fields = choosableFields(operation);
  const having = (role: string): string[] => fields.filter((_, index) => textIn(form, `role-${index}`) === role);
  const binds = bindsWith(operation, having('bound'));
  const free = having('free');

  const { amount, bands } = moneyIn(form, binds);
  const numbers = new Set([...(approval.numbers ?? []), ...(amount ? [amount.field] : [])]);
  const nonEmpty = (names: string[]): string[] | undefined => (names.length > 0 ? names : undefined);
  return {
    ...approval,
    requires: textIn(form, 'requires').trim(),
    risk: textIn(form, 'risk') as Approval['risk'],
    auto: form.has('never') ? 'never' : undefined,
    binds,
    numbers: nonEmpty(binds.filter((field) => numbers.has(field))),
    free: nonEmpty(free),
    amount,
    bands,
    floor: amount && approval.floor,
    ...queueFieldsIn(form, approval, binds),
  };
}

/** The API's name for a field's label, under which it reports the mistakes in it. */
export function labelName(field: string): string {
  return /^[\w$]+$/.test(field) ? `show.${field}` : `show[${JSON.stringify(field)}]`;
}

function queueFieldsIn(form: FormData, approval: Approval, binds: string[]): Pick<Approval, 'show' | 'payee'> {
  // The order of `show` is the order in the queue, so fields that already had a label keep their places.
  const ordered = new Set([...Object.keys(approval.show ?? {}), ...binds]);
  const labels = [...ordered].map((field) => [field, textIn(form, labelName(field)).trim()] as const);
  const show = labels.filter(([, label]) => label !== '');

  const payee = form.getAll('payee') as string[];
  // An empty list says that there is no payee. Without a list, the payee is guessed.
  const hasNone = approval.payee?.length === 0;
  return {
    show: show.length > 0 ? Object.fromEntries(show) : undefined,
    payee: payee.length > 0 || hasNone ? payee : undefined,
  };
}

function amountFieldAmong(binds: string[], field: string): string {
  if (!binds.includes(field)) throw invalid('amount.field', 'must be a field that is shown and recorded');
  return field;
}

/** The decimal places, and the bands, which cannot be read without them. */
function unitsIn(text: (name: string) => string): { minorUnits: number } & NonNullable<Approval['bands']> {
  if (!/^[0-4]$/.test(text('amount.minor_units'))) throw invalid('amount.minor_units', 'must be from 0 to 4');
  const minorUnits = Number(text('amount.minor_units'));
  const [low, medium] = readEach(['bands.low', 'bands.medium'], (name) =>
    text(name) === '' ? undefined : toMinor(name, text(name), minorUnits, text('amount.currency')),
  );
  return { minorUnits, low, medium };
}

function moneyIn(form: FormData, binds: string[]): Pick<Approval, 'amount' | 'bands'> {
  const text = (name: string): string => textIn(form, name).trim();
  const [field, currencyField] = [text('amount.field'), text('amount.currency_field')];
  if (field === '') return {};
  const { units } = readAll({ field: () => amountFieldAmong(binds, field), units: () => unitsIn(text) });
  const { minorUnits, low, medium } = units;
  return {
    amount: {
      field,
      currency: text('amount.currency').toUpperCase(),
      minor_units: minorUnits,
      currency_field: currencyField || undefined,
      currency_case: currencyField && text('amount.currency_case') === 'lower' ? 'lower' : undefined,
      decimal: text('amount.decimal') === 'whole' || undefined,
    },
    bands: low === undefined && medium === undefined ? undefined : { low, medium },
  };
}
