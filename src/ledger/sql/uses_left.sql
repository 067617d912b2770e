-- Returns how many more calls a unit grant allows, counted from the records. A retry does not count as a use. Neither
-- does a request that was not sent, unless it was retried.
create or replace function uses_left(of_approval text) returns integer language plpgsql stable as $$
begin
  return greatest(0, 10 - (
    select count(*) from records r
    where r.approval_id = of_approval and r.retry_of is null
      and (not exists (select from outcomes o where o.request_id = r.request_id and o.outcome = 'not_sent' offset 0)
        or exists (select from records again where again.retry_key = r.retry_key and again.retry_of = r.id offset 0))));
end $$;
revoke execute on function uses_left from public;
