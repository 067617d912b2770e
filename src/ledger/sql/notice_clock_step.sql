-- Records a clock step if the clock is over a minute behind a policy's newest record. count_call handles smaller steps.
create or replace function notice_clock_step(of_policy text) returns void language plpgsql as $$
declare
  newest records := newest_record(of_policy);
begin
  if newest.at > clock() + interval '1 minute' then
    insert into clock_steps values (of_policy, newest.seq, newest.at, clock()) on conflict do nothing;
  end if;
end $$;
revoke execute on function notice_clock_step from public;
