// Pointer and keyboard input on a figure. Its `data-input` is "tap", "corners", "outline" or empty.
const TAP_TOLERANCE_PX = 6
const DOUBLE_TAP_MS = 300
const KEY_DIRECTIONS = {ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1]}
const KEY_STEP = 0.025 // fraction of the frame; four times as much with Shift
const TOOL_TYPES = {pan: "PanTool", box: "BoxSelectTool", lasso: "LassoSelectTool"}

const getRanges = (plot) => [plot.x_range, plot.y_range]
const isZoomed = (plot) =>
  getRanges(plot).some((range) => range.start != range.reset_start || range.end != range.reset_end)
const isZoomable = (plot) => ![null, "auto"].includes(plot.toolbar.active_scroll)

class Interaction {
  // send(gesture, points) takes points in data units.
  constructor(figure, send) {
    this.figure = figure
    this.send = send
    this.mode = figure.host.dataset.input
    this.dragTool = "pan"
    this.zoom = "[]"
    if (!this.mode) return
    this.listenForTaps(figure.host)
    this.listenForKeys(figure.host)
  }

  // Bokeh's own tap is lost if a busy browser takes 300 ms to deliver the pointer's release.
  listenForTaps(host) {
    let [press, lastTap] = [null, null]
    const isNear = (a, b) =>
      Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) <= TAP_TOLERANCE_PX
    host.addEventListener(
      "pointerdown",
      (event) => (press = event.button == 0 ? event : null),
      true,
    )
    host.addEventListener(
      "pointerup",
      (event) => {
        const isRepeat =
          lastTap && event.timeStamp - lastTap.timeStamp < DOUBLE_TAP_MS && isNear(lastTap, event)
        if (press && isNear(press, event) && !isRepeat) this.tapAt(event.clientX, event.clientY)
        ;[press, lastTap] = [null, event]
      },
      true,
    )
  }

  // The arrow keys move a cursor over the first subplot, and Enter or Space taps there.
  listenForKeys(host) {
    const cursor = Object.assign(document.createElement("div"), {className: "cursor"})
    let fractions = [0.5, 0.5]
    const moveCursor = (direction, step) => {
      const [view] = this.getPlotViews()
      if (!view) return null
      fractions = fractions.map((value, axis) =>
        Math.min(Math.max(value + step * direction[axis], 0.01), 0.99),
      )
      const [plot, frame, origin] = [
        view.el.getBoundingClientRect(),
        view.frame.bbox,
        host.getBoundingClientRect(),
      ]
      const point = [
        plot.x + frame.x + fractions[0] * frame.width,
        plot.y + frame.y + fractions[1] * frame.height,
      ]
      cursor.style.translate = `${point[0] - origin.x}px ${point[1] - origin.y}px`
      return point
    }
    host.append(cursor)
    host.tabIndex = 0
    host.addEventListener("focus", () => moveCursor([0, 0], 0))
    host.addEventListener("keydown", (event) => {
      const isTap = ["Enter", " "].includes(event.key)
      if (!isTap && !(event.key in KEY_DIRECTIONS)) return
      event.preventDefault()
      event.stopPropagation() // JupyterLab would move to another cell
      const point = moveCursor(
        KEY_DIRECTIONS[event.key] ?? [0, 0],
        KEY_STEP * (event.shiftKey ? 4 : 1),
      )
      if (isTap && point) this.tapAt(...point)
    })
  }

  getPlotViews() {
    const {plots = [], views} = this.figure.embedded ?? {}
    return plots.map((plot) => views.find_one(plot))
  }

  tapAt(clientX, clientY) {
    for (const {el, frame} of this.getPlotViews()) {
      const origin = el.getBoundingClientRect()
      const [x, y] = [clientX - origin.x, clientY - origin.y]
      if (frame.bbox.contains(x, y))
        return this.send("tap", [[frame.x_scale.invert(x), frame.y_scale.invert(y)]])
    }
  }

  // Adds tools and listeners to a document that is about to replace `previous`.
  prepare(embedded, previous) {
    embedded.plots.forEach((plot, index) => {
      if (this.mode == "corners") this.listenForCornerDrags(plot, embedded)
      if (this.mode == "outline") this.listenForOutlines(plot)
      if (!isZoomable(plot)) return
      const previousRanges = previous?.plots[index] ? getRanges(previous.plots[index]) : []
      getRanges(plot).forEach((range, axis) => {
        const {start, end, reset_start, reset_end} = previousRanges[axis] ?? {}
        if (reset_start == range.reset_start && reset_end == range.reset_end)
          range.setv({start, end})
        range.change.connect(() => this.scheduleZoomReport(plot))
      })
      this.scheduleZoomReport(plot)
    })
  }

  scheduleZoomReport(plot) {
    clearTimeout(this.zoomTimer)
    setBusy(this, true)
    this.zoomTimer = setTimeout(() => {
      const [x, y] = getRanges(plot)
      const corners = isZoomed(plot)
        ? [
            [x.start, y.start],
            [x.end, y.end],
          ]
        : []
      if (JSON.stringify(corners) != this.zoom) this.send("zoom", corners)
      this.zoom = JSON.stringify(corners)
      this.updateTools()
      setBusy(this, false)
    }, 80)
  }

  setDragTool(name) {
    this.dragTool = name
    this.updateTools()
  }

  // A swipe scrolls the page, unless the figure is zoomed in or a drawing tool is selected.
  updateTools() {
    for (const {model: plot, canvas_view: canvas} of this.getPlotViews().filter((view) =>
      isZoomable(view.model),
    )) {
      const toolType = TOOL_TYPES[this.mode == "outline" ? this.dragTool : "pan"]
      plot.toolbar.active_drag = plot.toolbar.tools.find((tool) => tool.type == toolType) ?? null
      canvas.events_el.style.touchAction =
        toolType == TOOL_TYPES.pan && !isZoomed(plot) ? "pan-x pan-y" : "none"
    }
  }

  listenForOutlines(plot) {
    const {BoxSelectTool, LassoSelectTool} = Bokeh.Models
    plot.add_tools(
      new BoxSelectTool({renderers: []}),
      new LassoSelectTool({renderers: [], continuous: false}),
    )
    plot.on_event("selectiongeometry", ({final, geometry: {type, x, y, x0, x1, y0, y1}}) => {
      if (final && type == "rect")
        this.send("outline", [
          [x0, y0],
          [x1, y0],
          [x1, y1],
          [x0, y1],
        ])
      if (final && type == "poly" && x.length > 2)
        this.send(
          "outline",
          Array.from(x, (value, index) => [value, y[index]]),
        )
    })
  }

  // The nearest corner follows the pointer. The server gets only the start and the end.
  listenForCornerDrags(plot, embedded) {
    const getSource = (name) => plot.renderers.find((renderer) => renderer.name == name).data_source
    let [start, corner] = [null, 0]
    const moveCorner = (event) => {
      const {x, y} = getSource("Corners").data
      const [oldX, oldY] = [x[corner], y[corner]]
      for (const source of [getSource("Outline"), getSource("Corners")]) {
        const {x: xs, y: ys} = source.data
        for (let index = 0; index < xs.length; index++)
          if (xs[index] == oldX && ys[index] == oldY) [xs[index], ys[index]] = [event.x, event.y]
        source.change.emit()
      }
    }
    plot.on_event("panstart", (event) => {
      const {x, y} = getSource("Corners").data
      const distances = Array.from(x, (value, index) =>
        Math.hypot(value - event.x, y[index] - event.y),
      )
      ;[start, corner] = [[event.x, event.y], distances.indexOf(Math.min(...distances))]
    })
    plot.on_event("pan", moveCorner)
    plot.on_event("panend", (event) => {
      embedded.lines.clear() // the data no longer match the frame
      this.send("drag", [start, [event.x, event.y]])
    })
  }
}
