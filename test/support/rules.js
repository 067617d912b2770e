import { readFileSync } from 'node:fs';
import { parse } from 'yaml';

export const SAMPLE_FILE = new URL('../../config/rules.yaml', import.meta.url).pathname;

/** The bundle that ships, as it is written. */
export const SAMPLE = parse(readFileSync(SAMPLE_FILE, 'utf8'));

let events = 0;

/** A card payment that the sample bundle allows, unless `more` says otherwise. */
export const cardEvent = (more) => ({
  id: `evt-${++events}`,
  kind: 'card_auth',
  vendor: `Vendor ${events}`,
  amount: 1000,
  currency: 'USD',
  mcc: '5734',
  country: 'US',
  at: '2026-05-12T04:00:00Z',
  ...more,
});

export const firedIn = ({ findings }) => findings.map(({ rule_id }) => rule_id);
