-- Returns a policy's running totals as they were before the 24 hours that end at `moment`. A record dated in the future
-- counts until a day after that was noticed, so setting the clock back does not free up a cap.
-- Sorting is off for the same reason as in newest_record.
create or replace function totals_before_day(of_policy text, moment timestamptz) returns jsonb language plpgsql stable
set enable_sort = off as $$
declare
  day_start timestamptz := moment - interval '24 hours';
  step clock_steps;
  above bigint := 0;
  through bigint;
  first_seq bigint;
begin
  for step in select * from clock_steps where policy_id = of_policy order by through_seq loop
    if step.is_past or is_past(step.through_at, step.noticed_at, moment) then
      above := step.through_seq;
      through := null;
    elsif step.through_at > day_start then
      through := coalesce(through, step.through_seq);
    end if;
  end loop;

  -- Between these bounds, the day's records are in time order. `seq + 0` makes the planner use the index on time.
  select seq into first_seq from records
  where policy_id = of_policy and at > day_start and retry_of is null
    and seq + 0 > above and seq + 0 <= coalesce(through, seq)
  order by at, seq limit 1;
  return coalesce(
    (select totals from records
     where policy_id = of_policy and seq < coalesce(first_seq, 9223372036854775807) and retry_of is null
     order by seq desc limit 1),
    '{}');
end $$;
revoke execute on function totals_before_day from public;
