import { openSearchPanel } from "@codemirror/search";
import type { EditorView } from "@codemirror/view";
import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { counted } from "../../format";
import type { StageResponse } from "../../messages";
import { colour } from "../../theme";
import { mark, openEditor, reveal } from "./editor";
import { counterparts } from "./stages";

const [MAP_WIDTH, MAP_HEIGHT, LINE_HEIGHT] = [48, 600, 18];

function drawMap(canvas: HTMLCanvasElement, view: EditorView, marked: number[], top: number) {
  const [pen, { doc }] = [canvas.getContext("2d"), view.state];
  if (!pen) return;
  const step = Math.min(3, MAP_HEIGHT / doc.lines);
  pen.clearRect(0, 0, MAP_WIDTH, MAP_HEIGHT);
  pen.fillStyle = colour("raised");
  pen.fillRect(
    0,
    (top - 1) * step,
    MAP_WIDTH,
    Math.max(4, (view.dom.clientHeight / LINE_HEIGHT) * step),
  );
  pen.fillStyle = colour("map");
  for (let line = 1; line <= doc.lines; line += Math.ceil(2 / step)) {
    const { text } = doc.line(line);
    const indent = Math.max(0, text.search(/\S/));
    pen.fillRect(2 + indent / 2.5, Math.floor((line - 1) * step), (text.length - indent) / 2.5, 1);
  }
  pen.fillStyle = colour("warn");
  for (const line of marked) pen.fillRect(0, (line - 1) * step, MAP_WIDTH, 2);
}

export interface Following {
  line: number; // Of the kernel's file.
  from: string; // The stage that leads.
}

export function Pane(props: {
  stage: StageResponse;
  line: number;
  /** The pane's own line that was picked, if it leads. */
  at: number;
  scrolled?: Following;
  onPick: (sourceLine: number, at: number) => void;
  onScroll: (sourceLine: number) => void;
  children: ComponentChildren;
}) {
  const { stage, at, scrolled } = props;
  const [host, map] = [useRef<HTMLDivElement>(null), useRef<HTMLCanvasElement>(null)];
  const [view, setView] = useState<EditorView>();
  const [top, setTop] = useState(1);
  const [copied, setCopied] = useState(false);
  const [latest, turn, clicked] = [useRef(props), useRef(0), useRef(0)];
  latest.current = props;
  const marked = useMemo(() => {
    const found = counterparts(stage, props.line);
    return found.length || !at ? found : [at];
  }, [stage, props.line, at]);

  useLayoutEffect(() => {
    const frame = host.current;
    if (!frame) return;
    const made = openEditor(frame, {
      stage: stage.stage,
      text: stage.text,
      firstLine: stage.stage === "python" ? (stage.source_lines[0] ?? 0) || 1 : 1,
      onPick(line) {
        clicked.current = line;
        latest.current.onPick(stage.source_lines[line - 1] ?? 0, line);
      },
      onScroll(line) {
        const source = stage.source_lines.slice(line - 1, line + 40).find(Boolean);
        setTop(line);
        if (source && frame.parentElement?.matches(":hover, :focus-within"))
          latest.current.onScroll(source);
      },
    });
    setView(made);
    return () => made.destroy();
  }, [stage]);
  useEffect(() => {
    const first = at || marked[0];
    turn.current = 0;
    if (view) mark(view, marked);
    if (view && first && !(at && at === clicked.current)) reveal(view, first, "center");
  }, [view, marked]);
  useEffect(() => {
    const first = scrolled?.from !== stage.stage && counterparts(stage, scrolled?.line ?? 0)[0];
    if (view && first) reveal(view, first, "start");
  }, [scrolled]);
  useEffect(() => {
    if (view && map.current) drawMap(map.current, view, marked, top);
  }, [view, marked, top]);

  const next = () => view && reveal(view, marked[++turn.current % marked.length] ?? 1, "center");
  const copy = async () => {
    await navigator.clipboard.writeText(stage.text);
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  };
  return (
    <>
      <header>
        {props.children}
        {props.line > 0 && (
          <button class="quiet" disabled={marked.length < 2} title="Go to the next" onClick={next}>
            {counted(marked.length, "line")} marked
          </button>
        )}
        <span class="actions">
          <button class="quiet" onClick={() => view && openSearchPanel(view)}>
            Find
          </button>
          {isSecureContext && (
            <button class="quiet" onClick={() => void copy()}>
              {copied ? "Copied" : "Copy"}
            </button>
          )}
        </span>
      </header>
      <div class="code">
        <div ref={host} />
        <canvas
          ref={map}
          width={MAP_WIDTH}
          height={MAP_HEIGHT}
          aria-hidden
          onClick={({ offsetY, currentTarget }) => {
            const lines = Math.max(view?.state.doc.lines ?? 0, MAP_HEIGHT / 3);
            if (view)
              reveal(view, Math.ceil((offsetY / currentTarget.clientHeight) * lines), "center");
          }}
        />
      </div>
    </>
  );
}
