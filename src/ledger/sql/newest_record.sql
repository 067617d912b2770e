-- Returns the last record that a policy counted, which holds its running totals. If there is none, every column is
-- null.
create or replace function newest_record(of_policy text) returns records language plpgsql stable as $$
begin
  return (select r from records r where policy_id = of_policy and retry_of is null order by seq desc limit 1);
end $$;
revoke execute on function newest_record from public;
