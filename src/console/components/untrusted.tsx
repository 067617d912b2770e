/** Safely displays text that an agent, a vendor or an API key's holder wrote. */
import { Fragment, type ReactNode } from 'react';
import { piecesOf } from '../../engine/hidden-characters.js';

/**
 * All untrusted text must go through this. It never truncates the text or renders it as markup or a link. It isolates
 * the text's direction from its surroundings, and shows each invisible character as its code point.
 */
export function Untrusted({ text }: { text: string }): ReactNode {
  return (
    <bdi className="untrusted">
      {piecesOf(text).map((piece, index) =>
        piece.isHidden ? (
          <span key={index}>
            <mark title="A character that would not be visible">{piece.text}</mark>
            {piece.text === 'U+000A' && <br />}
          </span>
        ) : (
          piece.text
        ),
      )}
    </bdi>
  );
}

/** Text that a person typed in a box with several lines, such as a note. Its line breaks are not marked. */
export function Lines({ text }: { text: string }): ReactNode {
  return text.split(/\r?\n/).map((line, index) => (
    <Fragment key={index}>
      {index > 0 && <br />}
      <Untrusted text={line} />
    </Fragment>
  ));
}
