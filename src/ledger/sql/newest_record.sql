-- Returns the last record that a policy counted, which holds its running totals. If there is none, every column is
-- null.
--
-- Without good statistics, the planner expects a policy to have few records, and would read them all and sort them.
create or replace function newest_record(of_policy text) returns records language plpgsql stable
set enable_sort = off as $$
begin
  return (select r from records r where policy_id = of_policy and retry_of is null order by seq desc limit 1);
end $$;
revoke execute on function newest_record from public;
