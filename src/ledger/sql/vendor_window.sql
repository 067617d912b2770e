-- Sums a vendor's payments by currency, over the `days` up to `moment`, both ends included. A payment made through the
-- proxy counts even if it is dated later: it has been made, and the clock has since moved back.
create or replace function vendor_window(of_workspace text, of_vendor text, moment timestamptz, days integer) returns jsonb
language plpgsql stable as $$
begin
  return (select coalesce(jsonb_agg(sums), '[]') from (
    select count(*), sum(amount)::text as amount, currency, minor_units from payments
    where workspace = of_workspace and vendor = of_vendor and at >= moment - make_interval(hours => 24 * days)
      and (at <= moment or request_id is not null)
    group by currency, minor_units) as sums);
end $$;
revoke execute on function vendor_window from public;
