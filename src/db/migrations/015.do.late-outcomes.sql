-- A request that had no outcome when it was tallied has lines of its own, so that a late `not_sent` can replace them.
alter table tallies add unsettled_request_id text;

-- Where such an outcome has already come, the figures may be wrong. Control tallies those workspaces again.
with wrong as (
  delete from tallied where workspace in (
    select r.workspace from outcomes o join records r using (request_id)
    where o.outcome = 'not_sent' and abs(extract(epoch from o.at - r.at)) > 120)
  returning workspace)
delete from tallies where workspace in (select workspace from wrong);
