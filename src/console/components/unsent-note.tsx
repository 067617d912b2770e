/** Shows what a person was writing when someone else got there first and the form went away, so that they can copy it. */
import type { ReactNode } from 'react';
import { Notice } from './page.js';
import { Lines } from './untrusted.js';

export function UnsentNote({ text }: { text: string }): ReactNode {
  return (
    <Notice tone="warning" title="This was settled while you were writing, so your note was not saved">
      <Lines text={text} />
    </Notice>
  );
}
