-- What a policy's meters stood at, at a moment.
create or replace function totals_at(of_policy text, moment timestamptz) returns jsonb language plpgsql stable as $$
begin
  return coalesce(
    (select totals from records where policy_id = of_policy and at <= moment and retry_of is null
     order by at desc, seq desc limit 1),
    '{}');
end $$;
revoke execute on function totals_at from public;
