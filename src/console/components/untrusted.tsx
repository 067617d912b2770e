import type { ReactNode } from 'react';
import { piecesOf } from '../../engine/hidden-characters.js';

/**
 * The one way to show text that an agent, a vendor or a key wrote. It is never cut, never markup or a link, keeps its
 * direction to itself, and shows each hidden character as its code point.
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
