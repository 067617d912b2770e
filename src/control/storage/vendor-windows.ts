/** Reads a vendor's recent payments for the spend rules, without spending anything. */
import { one, type Sql } from '../../db/database.js';
import type { Call } from '../../engine/calls/call.js';
import { screen, type Screening, windowRulesFor } from '../../engine/rules/before-send.js';
import { type Bundle, ready } from '../../engine/rules/bundle.js';
import type { Joined } from '../../engine/rules/kind.js';
import type { Spend } from '../../engine/rules/spend.js';
import { type DatedPayments, fullestWindow, paymentOf, type VendorWindow } from '../../engine/rules/windows.js';
import { paymentsOf } from '../../ledger/rules.js';

/**
 * Selects the `payments` that a posted event is judged with: those up to `seq` = `horizon`, which were known at the
 * time, except for the event's own.
 */
export interface EventCutoff {
  id: string;
  horizon: string;
}

/**
 * Reads the vendor's payments within a window's length of the event. If none is later than the event, there is only one
 * window to check, so the database sums it.
 *
 * `seq + 0` stops the planner from using the primary key, which would scan every vendor's older payments.
 */
const NEARBY = `
  with nearby as (
    select * from payments
    where workspace = $1 and vendor = $2 and seq + 0 <= $5::bigint
      and at between $3::timestamptz - make_interval(hours => 24 * $4) and $3::timestamptz + make_interval(hours => 24 * $4)
      and event_id is distinct from $6)
  select case when exists (select from nearby where at > $3) then at else $3 end as at,
    count(*)::int, sum(amount)::text as amount, currency, minor_units
  from nearby group by 1, currency, minor_units`;

export async function windowsOf(
  sql: Sql,
  workspace: string,
  spend: Spend,
  bundle: Bundle | undefined,
  { id, horizon }: EventCutoff,
): Promise<Joined['windows']> {
  const windows: Joined['windows'] = {};
  for (const rule of windowRulesFor(spend, bundle)) {
    const values = [workspace, spend.vendor, spend.at.toISOString(), rule.window_days, horizon, id];
    windows[rule.id] = fullestWindow(rule, ready(bundle!).rates, spend, await sql.query<DatedPayments>(NEARBY, values));
  }
  return windows;
}

/**
 * Checks one request's calls against the spend rules as the ledger would now, but without taking a lock. The calls'
 * payments are counted together.
 */
export async function screenNow(
  sql: Sql,
  workspace: string,
  calls: Call[],
  bundle: Bundle | undefined,
): Promise<(Screening | undefined)[]> {
  const now = new Date();
  const alone = calls.map((call) => ({ call, screening: screen(call, bundle, now) }));
  const together = paymentsOf(alone);
  const read = new Map<string, VendorWindow>();
  const screenings: (Screening | undefined)[] = [];
  for (const { call, screening } of alone) {
    const windows: Joined['windows'] = {};
    for (const { id, window_days } of screening ? windowRulesFor(screening.spend, bundle) : []) {
      const { spend } = screening!;
      const key = `${window_days} ${spend.vendor}`;
      if (!read.has(key)) read.set(key, await vendorWindow(sql, workspace, spend, window_days));
      const own = together.filter(({ vendor }) => vendor === spend.vendor).map((each) => ({ ...each, count: 1 }));
      windows[id] = [...read.get(key)!, ...(spend.sum === undefined ? [paymentOf(spend)] : []), ...own];
    }
    screenings.push(screening && screen(call, bundle, now, windows));
  }
  return screenings;
}

async function vendorWindow(sql: Sql, workspace: string, { vendor }: Spend, days: number): Promise<VendorWindow> {
  const text = 'select vendor_window($1, $2, clock(), $3) as payments';
  return (await one(sql.query<{ payments: VendorWindow }>(text, [workspace, vendor, days]))).payments;
}
