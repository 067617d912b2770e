/** Warns an approver about effects of approving that the request's values do not show. */
import type { ReactNode } from 'react';
import { LEARNING_SKILL } from '../../engine/acts.js';
import { hasBinaryPart, isCut } from '../../engine/request/marks.js';
import { Notice } from '../components/page.js';
import { labelIn } from '../components/values.js';
import type { Approval } from './words.js';

export function Caveats({ approval }: { approval: Approval }): ReactNode {
  const { bound, undeclared, skill_id, requires, amount_field, money, labels } = approval;
  const values = new Map([...undeclared, ...bound]);
  return (
    <>
      {amount_field && !money && (
        <Notice tone="warning" title="Its amount cannot be read">
          This operation moves money, but “{labelIn(labels, amount_field)}” is missing, is not written as expected, or
          is in another currency. Some APIs take a missing amount to mean all of it.
        </Notice>
      )}
      {values.has('batch:copy') && (
        <Notice tone="warning" title="The request does this more than once">
          This is copy {values.get('batch:copy')} of one operation in a batch. Approving makes it happen once more.
        </Notice>
      )}
      {values.has('batch:size') && <Notice>Approving sends all {values.get('batch:size')} items of this batch.</Notice>}
      {requires === 'unlisted' && (
        <Notice>
          {skill_id === LEARNING_SKILL
            ? "This comes from a learning run. Approving sends this one request, and puts this kind of write in the agent's draft."
            : `The skill ${skill_id} does not say what this does.`}
        </Notice>
      )}
      {values.has('body:text') && !values.has('body:binary') && (
        <Notice tone="warning" title="Its body could not be read as fields">
          You see its {values.get('body:bytes')} bytes as text. Approving sends exactly those bytes.
        </Notice>
      )}
      {values.has('body:binary') && (
        <Notice tone="warning" title="Its body is not shown whole">
          Its {values.get('body:bytes')} bytes are not plain text, and you see only what is readable in them. Approving
          sends exactly those bytes, whatever they say.
        </Notice>
      )}
      {[...values.values()].some(hasBinaryPart) && (
        <Notice tone="warning" title="A part of its body is not shown">
          That part is not plain text. Approving sends it, whatever it says.
        </Notice>
      )}
      {[...values.values()].some(isCut) && (
        <Notice tone="warning" title="A long value is cut">
          A mark in it says how much is not shown. Approving sends the whole value.
        </Notice>
      )}
      {skill_id === null && (
        <Notice>
          {requires === 'write'
            ? 'Approving lets the agent write anything to this host, until someone withdraws it on the agent’s page.'
            : 'Approving opens this whole host to the agent, for its turn or for a day.'}
        </Notice>
      )}
    </>
  );
}
