-- The amount that a person typed as a unit grant's limit for each request, and that amount's risk when they did.
-- Where they are null, the limit is the amount and the risk that the person saw.
alter table approvals add column up_to numeric, add column up_to_risk text;
