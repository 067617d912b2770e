/** Seeded gates, policies and requests. Figures come from short lists, so that they often meet at an edge. */
import { createHash } from 'node:crypto';
import { bandsOf, DAY, ISO_UNITS } from './model.js';

export const AGENTS = ['billing', 'support'];
export const RISKS = ['low', 'medium', 'high'];
const ACCOUNTS = ['a', 'b', 'c'];
/** Too long to show, so a policy reads it as null. */
export const CUT = 'a'.repeat(40_000);

export function casesFrom(seed) {
  let draws = 0;
  const random = () => createHash('sha256').update(`${seed} ${draws++}`).digest().readUInt32BE() / 2 ** 32;
  const chance = (odds) => random() < odds;
  const pick = (list) => list[Math.floor(random() * list.length)];
  const maybe = (odds, value) => (chance(odds) ? value : {});

  const bands = (risk = 'high') => ({
    ...(risk !== 'low' && maybe(0.85, { low: pick([15, 25, 40]) })),
    ...(risk === 'high' && maybe(0.7, { medium: pick([45, 55, 60]) })),
  });

  function gate(path) {
    const risk = pick(['low', 'medium', 'high', 'high']);
    const currency = pick(Object.keys(ISO_UNITS));
    const minor_units = Math.max(0, ISO_UNITS[currency] + pick([-1, 0, 0, 1, 1]));
    const amount = { field: 'amount', currency, minor_units, ...maybe(0.3, { currency_field: 'currency' }) };
    const own = bands(risk);
    const floor = pick([{ high: 60 }, { high: 90 }, { medium: 40, high: 90 }, { medium: 50 }]);
    const money = maybe(0.8, { amount, ...(Object.keys(own).length > 0 && { bands: own }), ...maybe(0.4, { floor }) });
    const numbers = [...(money.amount || chance(0.5) ? ['amount'] : []), ...(chance(0.4) ? ['items'] : [])];
    const texts = [...(chance(0.85) ? ['account'] : []), 'currency'];
    const binds = [...new Set([...numbers, ...texts, ...(chance(0.5) ? ['amount'] : [])])];
    const free = ['note', 'account', 'amount', 'items'].filter((name) => !binds.includes(name));
    return { requires: pick(['charge', 'refund']), matches: `POST ${path}`, risk, binds, numbers, free, ...money };
  }

  function selector({ skill_id, requires, matches }) {
    return {
      ...pick([
        { selector: 'risk', max_risk: pick(RISKS) },
        { selector: 'act', requires },
        { selector: 'operation', skill_id, requires, matches },
      ]),
      agent_id: chance(0.3) ? pick(AGENTS) : null,
    };
  }

  function conditions({ binds, numbers }) {
    const optional = maybe(0.3, { if_present: true });
    const test = (field, op, value) => ({ field, op, value, ...optional });
    const [one, other] = [pick(ACCOUNTS), pick(ACCOUNTS)];
    const onAccount = pick([
      [test('account', '=', one)],
      [test('account', 'in', [one, other])],
      [test('account', 'in', ACCOUNTS), pick([test('account', '!=', one), test('account', 'not_in', [one])])],
    ]);
    const field = pick(numbers);
    const onNumber = pick([
      test(field, pick(['<', '<=']), pick([20, 50])),
      test(field, pick(['>', '>=']), pick([-30, -30, 5])),
      test(field, 'in', [-5, 5, 10]),
    ]);
    return [
      ...(binds.includes('account') && chance(0.35) ? onAccount : []),
      ...(field && chance(0.4) ? [onNumber] : []),
    ];
  }

  function limits(near, now) {
    const total = (currency) => [currency, pick([12, 40, 100])];
    const currencies = Object.keys(ISO_UNITS).filter((each) => each === near.amount?.currency || chance(0.5));
    return {
      per_turn: pick([2, 4, 100, 100, 100]),
      per_day: pick([3, 6, 100, 100]),
      sum_per_day: near.numbers.length > 0 && chance(0.35) ? { field: pick(near.numbers), max: pick([40, 100]) } : null,
      daily_totals: currencies.length > 0 && chance(0.5) ? Object.fromEntries(currencies.map(total)) : null,
      mode: chance(0.85) ? 'on' : 'trial',
      expires_at: new Date(now + pick([1, 2, 90, 90, 90]) * DAY).toISOString(),
    };
  }

  function policy(near, now) {
    const scope = selector(near);
    const limit = { currency: near.amount?.currency, under: pick([20, 40, 40]) };
    const { skill_id, requires, matches } = near;
    const except = { risk: [{ requires }], act: [{ skill_id, requires, matches }] }[scope.selector];
    return {
      ...(except && maybe(0.1, { except })),
      ...maybe(0.3, { max_risk: pick(RISKS) }),
      ...scope,
      limit: near.amount && scope.selector !== 'risk' && chance(0.5) ? limit : null,
      conditions: conditions(near),
      ...limits(near, now),
    };
  }

  /** `edges` are figures worth meeting exactly, beside the gate's own. */
  function body(world, near, edges) {
    const figures = [...edges, ...Object.values(bandsOf(world, near)), ...Object.values(near.floor ?? {})];
    const number = () => {
      if (chance(0.08)) return pick([-5, -11, -11, '5', 5.5, null, undefined]);
      return chance(0.5) ? pick([1, 5, 10, 11, 19]) : pick(figures) + pick([-1, 0, 0, 1]) || 0;
    };
    const values = {
      account: chance(0.1) ? pick(['A', 'd', undefined, undefined, null, CUT]) : pick(ACCOUNTS),
      currency: chance(0.1) ? pick(['USD', undefined]) : near.amount?.currency,
      amount: number(),
      items: chance(0.15) ? undefined : number(),
      ...maybe(0.2, { note: 'free' }),
      ...maybe(0.04, { bcc: 'undeclared' }),
    };
    return JSON.parse(JSON.stringify(values));
  }

  /** The items of a batch. Some lack an account, or have one that cannot be read. */
  function items() {
    const item = () => (chance(0.25) ? pick([{}, { account: null }, { account: CUT }]) : { account: pick(ACCOUNTS) });
    return Array.from({ length: pick([1, 2, 3]) }, item);
  }

  return { items, chance, pick, bands, gate, selector, conditions, limits, policy, body };
}
