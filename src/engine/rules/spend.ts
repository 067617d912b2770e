/** Turns a posted event or a gated call into a `Spend`, the one form that spend rules read. */
import { iso31661 } from 'iso-3166/1.js';
import { digest } from '../digest.js';
import type { Facts } from '../facts.js';
import { fold } from '../fold.js';
import type { Gate } from '../gate.js';
import { magnitude, type Money, standardMinorUnits } from '../money.js';

export type Sum = Omit<Money, 'display'>;

/**
 * A posted event, or a request before it is sent. A fact is undefined if this kind of spend does not have it, and rules
 * that need it are then skipped. It is null if it should be there but cannot be read, and those rules then fire.
 */
export interface Spend {
  kind: 'card_auth' | 'bill' | 'request';
  at: Date;
  sum: Sum | null | undefined;
  /** A hash of the normalised name, so that different spellings of one vendor are equal. */
  vendor: string | null | undefined;
  mcc: string | null | undefined;
  country: string | null | undefined;
}

/** A card authorisation or a bill, as it was posted. */
export interface SpendEvent {
  kind: 'card_auth' | 'bill';
  at: string;
  vendor: string;
  amount: number;
  currency: string;
  mcc?: string | number | null | undefined;
  country?: string | number | null | undefined;
}

const MAX_FACT_LENGTH = 1000;

const COUNTRIES = new Map(
  iso31661.flatMap(({ alpha2, alpha3, numeric }) => [alpha2, alpha3, numeric].map((code) => [code, alpha2])),
);

/** Converts any of a country's three ISO 3166 codes to the two-letter one. */
export function readCountry(value: string | number): string | null {
  const code = typeof value === 'number' ? String(value).padStart(3, '0') : value.trim().toUpperCase();
  return COUNTRIES.get(code) ?? null;
}

/** Accepts three digits too, since a code loses its leading zero in a spreadsheet or when it is written as a number. */
export function readMcc(value: string | number): string | null {
  const digits = String(value).trim();
  return /^\d{3,4}$/.test(digits) ? digits.padStart(4, '0') : null;
}

export function readVendor(value: string | number): string | null {
  const name = fold(String(value).normalize('NFKC')).replace(/[\s\p{Cc}\p{Cf}\p{DI}\u2800]/gu, '');
  return name === '' ? null : digest(name);
}

export function spendOfEvent({ kind, at, vendor, amount, currency, mcc, country }: SpendEvent): Spend {
  return {
    kind,
    at: new Date(at),
    sum: { amount: BigInt(amount), currency, minor_units: standardMinorUnits(currency) },
    vendor: readVendor(vendor),
    mcc: mcc === null || mcc === undefined ? undefined : readMcc(mcc),
    country: country === null || country === undefined ? undefined : readCountry(country),
  };
}

/** Undefined for a gate that declares neither an amount nor facts, since spend rules do not apply to it. */
export function spendOfCall(gate: Gate, { tested, amount }: Facts, at: Date): Spend | undefined {
  if (!gate.amount && !gate.facts) return undefined;
  const fact = (field: string | undefined, read: (text: string) => string | null): string | null | undefined => {
    if (field === undefined) return undefined;
    const [json = '', other] = new Set(tested.get(field));
    // A list with two different values, such as two vendors, is unreadable. So is a very long value, which would take
    // too long to normalise.
    if (other !== undefined || json.length > MAX_FACT_LENGTH) return null;
    return json.startsWith('"') ? read(JSON.parse(json) as string) : /^\d+$/.test(json) ? read(json) : null;
  };
  const units = gate.amount && { currency: gate.amount.currency, minor_units: gate.amount.minor_units };
  return {
    kind: 'request',
    at,
    sum: units && (amount === undefined ? null : { amount: magnitude(amount), ...units }),
    vendor: fact(gate.facts?.vendor, readVendor),
    mcc: fact(gate.facts?.mcc, readMcc),
    country: fact(gate.facts?.country, readCountry),
  };
}
