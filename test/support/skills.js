import { stringify } from 'yaml';

export const CHARGE = {
  requires: 'charge',
  matches: 'POST /charges',
  binds: ['account', 'pence'],
  numbers: ['pence'],
  free: ['note'],
  risk: 'high',
  amount: { field: 'pence', currency: 'GBP', minor_units: 2 },
  bands: { low: 5000, medium: 20_000 },
  floor: { high: 500_000 },
};

export const REFUND = {
  requires: 'refund',
  matches: 'POST /charges/{charge}/refunds',
  binds: ['charge', 'pence'],
  numbers: ['pence'],
  auto: 'never',
};

const PAYOUT = {
  requires: 'payout',
  matches: 'POST /wallets/{wallet}/payouts',
  binds: ['wallet', 'invoice', 'cents'],
  covers: 'invoice',
  identified_by: 'invoice',
  numbers: ['cents'],
  amount: { field: 'cents', currency: 'EUR', minor_units: 2 },
  bands: { low: 7500, medium: 40_000 },
};

export const PAY = {
  requires: 'pay',
  matches: 'POST /payments',
  binds: ['payee', 'country', 'invoice', 'cents'],
  covers: 'invoice',
  identified_by: 'invoice',
  numbers: ['cents'],
  amount: { field: 'cents', currency: 'USD', minor_units: 2 },
  facts: { vendor: 'payee', country: 'country' },
};

export const ARCHIVE = { requires: 'archive', matches: 'DELETE /messages/{id}', binds: ['id'], risk: 'low' };

export const GATES = { charge: CHARGE, refund: REFUND, payout: PAYOUT, archive: ARCHIVE };

const page = (frontmatter, prose) => `---\n${stringify(frontmatter)}---\n\n${prose}\n`;

/**
 * A skill's files by name. `gates` maps an operation's name to its approval block; the rest goes into SKILL.md.
 * It is open, so that a test sees its own gates alone. `unlisted: undefined` leaves that to the product's default.
 */
export function skillFiles({ gates = GATES, prose = 'What it does.', ...head }) {
  const operations = Object.entries(gates).map(([name, approval]) => [`${name}.md`, page({ approval }, prose)]);
  return {
    'SKILL.md': page({ description: 'A skill under test.', unlisted: 'allow', ...head }, prose),
    ...Object.fromEntries(operations),
  };
}
