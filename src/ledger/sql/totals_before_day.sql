-- What a policy's meters stood at before the first record that counts in the 24 hours up to a moment.
-- A record from the future counts until a day after that was noticed, so setting the clock back gives no room.
create or replace function totals_before_day(of_policy text, moment timestamptz) returns jsonb language plpgsql stable as $$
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

  -- Between those bounds, the day's records are in order of time. `seq + 0` keeps the planner on the index of times.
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
