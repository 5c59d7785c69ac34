// One figure in the browser: a Bokeh document of its own, to which frames (frame.py) are applied.
const MAX_PAINT_WAITS = 10 // a figure that is not displayed is never painted
const decodeText = (bytes) => new TextDecoder().decode(bytes)

class LiveFigure {
  constructor(host, onInput) {
    this.host = host
    this.key = host.dataset.figure
    this.ink = {}
    this.frame = null
    this.embedded = null // {template, ink, document, element, plots, lines}
    this.interaction = new Interaction(this, (...input) => onInput(this.key, ...input))
    this.isInViewport = true
    const updateIsInViewport = (entries) => (this.isInViewport = entries.at(-1).isIntersecting)
    new IntersectionObserver(updateIsInViewport, {rootMargin: "-60px 0px"}).observe(host) // a sliver does not count
    host.addEventListener("click", (event) => this.sortTable(event.target.closest("th[scope=col]")))
  }

  needsUpdate(frameId) {
    if (!frameId) return false
    const {embedded} = this
    return (
      frameId != this.frame?.id || (embedded && (embedded.ink != this.ink || !embedded.lines.size))
    )
  }

  async loadFrame(id, loadAsset) {
    if (id == this.frame?.id) return this.frame
    const [firstLine, ...lines] = decodeText(await loadAsset(id)).split("\n")
    const header = JSON.parse(firstLine)
    const loaded = await Promise.all(header.assets.map(async (key) => [key, await loadAsset(key)]))
    return {...header, id, lines, assets: new Map(loaded)}
  }

  async applyFrame(frame) {
    const previous = this.embedded
    if (frame.table) {
      this.host.innerHTML = frame.table
      this.applyTableOrder()
    } else if (frame.template == previous?.template && this.ink == previous.ink) {
      this.patchDocument(previous, frame)
    } else {
      await this.embedTemplate(frame)
    }
    this.frame = frame
  }

  // The previous document stays visible, and takes input, until the new one is painted.
  async embedTemplate(frame) {
    const json = JSON.parse(this.replaceInk(decodeText(frame.assets.get(frame.template))))
    const embedded = {template: frame.template, ink: this.ink, lines: new Set()}
    embedded.document = Bokeh.require("document").Document.from_json(json)
    embedded.document.config.notifications = null
    embedded.element = Object.assign(document.createElement("div"), {className: "embedded"})
    const [root] = embedded.document.roots()
    const models = [...root.references()]
    embedded.plots = models.filter((model) => model instanceof Bokeh.Models.Plot)
    this.patchDocument(embedded, frame)
    if (this.ink.replacement) {
      // Bokeh takes the colour of text from this variable, which JupyterLab defines.
      embedded.element.style.setProperty("--jp-ui-font-color1", this.ink.replacement)
      for (const model of models)
        for (const text of ["label", "major_label", "axis_label", "title"])
          if (`${text}_text_color` in model) model[`${text}_text_color`] = this.ink.replacement
    }
    this.interaction.prepare(embedded, this.embedded)
    embedded.element.style.visibility = this.embedded ? "hidden" : ""
    this.host.append(embedded.element)
    embedded.views = await Bokeh.embed.add_document_standalone(embedded.document, embedded.element)
    // Until it has been laid out, it could not locate a tap.
    const isPainted = () => embedded.views.roots.every((view) => view.has_finished())
    for (let tries = 0; this.embedded && tries < MAX_PAINT_WAITS && !isPainted(); tries++)
      await waitForPaint()
    embedded.element.style.visibility = ""
    this.removeDocument()
    root.name = this.key
    this.embedded = embedded
    this.interaction.updateTools()
  }

  removeDocument() {
    if (!this.embedded) return
    Bokeh.documents.splice(Bokeh.documents.indexOf(this.embedded.document), 1)
    this.embedded.document.clear()
    this.embedded.element.remove()
    this.embedded = null
  }

  // Only the lines that differ from the last frame are applied, so a zoomed figure stays zoomed.
  patchDocument(embedded, frame) {
    const [events, buffers] = [[], new Map()]
    for (const line of frame.lines.filter((line) => !embedded.lines.has(line))) {
      const {model: id, set, image} = JSON.parse(this.replaceInk(line))
      const properties = set ?? {data: decodeImage(image, frame.assets, buffers)}
      if (!embedded.document.get_model_by_id(id)) continue // a colour mapper without a colour bar
      for (const [attr, value] of Object.entries(properties))
        events.push({kind: "ModelChanged", model: {id}, attr, new: value})
    }
    embedded.document.apply_json_patch({events}, buffers)
    embedded.lines = new Set(frame.lines)
  }

  replaceInk(text) {
    return this.ink.replacement ? text.replaceAll(this.ink.default, this.ink.replacement) : text
  }

  sortTable(heading) {
    if (!heading) return
    const direction = heading.ariaSort == "ascending" ? "descending" : "ascending"
    this.tableOrder = {column: heading.cellIndex, direction}
    this.applyTableOrder()
  }

  applyTableOrder() {
    if (!this.tableOrder) return
    const {column, direction} = this.tableOrder
    const table = this.host.querySelector("table")
    for (const cell of table.rows[0].cells)
      cell.ariaSort = cell.cellIndex == column ? direction : null
    const compare = ({cells: {[column]: a}}, {cells: {[column]: b}}) =>
      column ? a.dataset.value - b.dataset.value : a.textContent.localeCompare(b.textContent)
    const rows = [...table.tBodies[0].rows].sort(compare)
    table.tBodies[0].append(...(direction == "ascending" ? rows : rows.reverse()))
  }
}

// Returns the serialised data of an ImageRGBA glyph, and adds its arrays to `buffers`.
function decodeImage({shape, box, assets: ids}, assets, buffers) {
  const addArray = (id, dtype, buffer) => {
    buffers.set(id, buffer)
    return [{type: "ndarray", array: {type: "bytes", data: {id}}, shape, dtype, order: "little"}]
  }
  const entries = Object.entries(box).map(([name, value]) => [name, [value]])
  if (ids.pixels) {
    entries.push(["image", addArray(ids.pixels, "uint32", assets.get(ids.pixels).buffer)])
  } else {
    const [indices, palette] = [
      assets.get(ids.indices),
      new Uint32Array(assets.get(ids.palette).buffer),
    ]
    const pixels = new Uint32Array(indices.length)
    for (let index = 0; index < pixels.length; index++) pixels[index] = palette[indices[index]]
    entries.push(["image", addArray(ids.indices, "uint32", pixels.buffer)])
    entries.push(["values", addArray(ids.values, "float32", assets.get(ids.values).buffer)])
  }
  return {type: "map", entries}
}
