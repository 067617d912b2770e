-- Applies the spend rules that count a vendor's payments, including this request's. Returns the call's flags plus any
-- that these rules add, and in `stop` the finding if a rule denies the call. The caller holds the vendor's lock.
create or replace function apply_rules(turn turns, call jsonb, moment timestamptz, out flags jsonb, out stop jsonb)
language plpgsql as $$
declare
  rule record;
  counted jsonb;
  windows jsonb := '{}';
  is_denied boolean := false;
begin
  flags := call->'flags';
  for rule in select * from jsonb_to_recordset(call#>'{rules,windows}')
    as (id text, key text, severity text, days integer, count integer, usd numeric)
  loop
    counted := vendor_window(turn.workspace, call#>>'{rules,vendor}', moment, rule.days);
    windows := windows || jsonb_build_object(rule.id, counted);
    -- A payment with no known value in USD is assumed to reach the rule's amount.
    if (select sum(p.count) >= rule.count and (count(p.usd) < count(*) or sum(p.usd) >= rule.usd) from (
          select count, (call#>'{rules,rates}'->>currency)::numeric * (amount || 'e-' || minor_units)::numeric as usd
          from jsonb_to_recordset(counted) as (count bigint, amount text, currency text, minor_units integer)) as p
       ) is not false
    then
      flags := flags || to_jsonb(rule.key);
      is_denied := is_denied or rule.severity = 'deny';
    end if;
  end loop;
  if is_denied then
    stop := jsonb_build_object('kind', 'denied', 'windows', windows);
  end if;
end $$;
revoke execute on function apply_rules from public;
