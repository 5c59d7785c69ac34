// The browser's side of display.py. It shows the view of the sliders' positions, from the server's
// latest message or from the views that it has prefetched.
const MAX_PREFETCH_REQUESTS = 5 // for one view; each request renders one more stage

const getKey = (positions) => JSON.stringify(positions)

class AssetStore extends Map {
  update({sizes, evicted}, payload) {
    for (const id of evicted) this.delete(id)
    let offset = 0
    for (const [id, size] of Object.entries(sizes)) {
      this.set(id, new Uint8Array(payload, offset, size).slice())
      offset += size
    }
  }

  hasView(view) {
    const readHeader = (bytes) => JSON.parse(decodeText(bytes.subarray(0, bytes.indexOf(10) >>> 0)))
    const hasFrame = (id) =>
      this.has(id) && readHeader(this.get(id)).assets.every((key) => this.has(key))
    return Object.values(view.figures).every(hasFrame)
  }
}

class Display {
  // `pageTag` is the first tag of this page's sliders. The next two are its setting and whether it is in view.
  constructor(model, el, pageTag) {
    this.model = model
    this.pageTag = pageTag
    this.assets = new AssetStore()
    this.views = new Map() // {view, requestCount} in the current context, by slider positions
    this.sliders = new Map() // widgets, by the name of their setting
    this.latest = null // the header of the newest message about the requested view
    this.prefetchKey = null // the view that the server is prefetching
    this.lastMove = null // {name, direction}
    el.innerHTML = model.markup
    const sendInput = (figure, kind, points) => this.send({kind, figure, points})
    this.player = new Player(el, (id) => this.assets.get(id), sendInput)
  }

  send(message) {
    this.model.send_msg(JSON.stringify(message))
  }

  requestReset() {
    this.prefetchKey = null
    const sizes = Object.fromEntries([...this.assets].map(([id, bytes]) => [id, bytes.length]))
    this.send({kind: "reset", sizes})
  }

  // Folded sliders are built when they are first shown, so this is repeated.
  findSliders() {
    for (const widget of this.model.document.all_models)
      if (widget.tags?.length == 3 && widget.tags[0] == this.pageTag)
        this.sliders.set(widget.tags[1], widget)
  }

  getPositions() {
    const positions = {...this.latest.positions}
    for (const [name, widget] of this.sliders) positions[name] = widget.data.value
    return positions
  }

  receiveMessage({header: json, payload}) {
    const header = JSON.parse(json)
    this.assets.update(header, payload)
    if (!this.assets.hasView(header.view))
      this.requestReset() // a message was lost or reordered
    else if (header.kind == "prefetch") this.receivePrefetchedView(header)
    else if (!(header.sequence_number < this.latest?.sequence_number))
      this.receiveRequestedView(header)
  }

  receiveRequestedView(header) {
    if (header.context != this.latest?.context) {
      this.views.clear()
      this.prefetchKey = null
    }
    const key = getKey(header.positions)
    const isNew = !this.views.has(key)
    if (!header.view.is_pending) this.views.set(key, {view: header.has_error ? null : header.view})
    this.latest = header
    this.findSliders()
    this.showView(isNew)
  }

  receivePrefetchedView(header) {
    if (header.context != this.latest?.context) return
    const key = getKey(header.positions)
    const requestCount = (this.views.get(key)?.requestCount ?? 0) + 1
    this.views.set(key, {view: header.has_error ? null : header.view, requestCount})
    if (key == this.prefetchKey) this.prefetchKey = null
    if (key == getKey(this.getPositions())) this.showView()
    else this.prefetchView()
  }

  followSliders({attr, model: data, value}) {
    if (attr != "value" || !this.latest) return
    this.findSliders()
    const [name] = [...this.sliders].find(([, widget]) => widget.data == data) ?? []
    if (!name) return
    this.lastMove = {name, direction: Math.sign(value - this.latest.positions[name]) || 1}
    this.showView()
  }

  // With `isNew`, the latest figures are shown even if the sliders have moved on, to follow a drag.
  showView(isNew = false) {
    const {latest, player} = this
    const key = getKey(this.getPositions())
    const isLatest = key == getKey(latest.positions)
    setBusy(this, this.model.active && (!isLatest || latest.view.is_pending))
    if (!this.model.active) return
    if (this.views.get(key)?.view && !this.assets.hasView(this.views.get(key).view))
      this.views.delete(key)
    const cached = this.views.get(key)?.view
    const countFigures = (view) => Object.keys(view.figures).length
    const currentCount = countFigures(latest.view) - latest.outdated.length
    const isCachedAhead =
      cached &&
      latest.view.is_pending &&
      (!cached.is_pending || countFigures(cached) > currentCount)
    let playback
    if (isLatest && !isCachedAhead) playback = player.show(latest.view, latest.outdated)
    else if (cached) playback = player.show(cached)
    else
      playback = player.show(
        {figures: isNew ? latest.view.figures : {}, text: {}},
        Object.keys(latest.view.figures),
      )
    playback.then(() => this.prefetchView())
  }

  // The slider in use comes first, and then one step each way of the other main sliders.
  listNeighbours(positions) {
    const moves = [...this.sliders]
      .filter(([, {tags}]) => tags[2] == "in view")
      .flatMap(([name]) => [
        [name, 1],
        [name, -1],
      ])
    const {name: nameInUse, direction} = this.lastMove ?? {}
    if (nameInUse) moves.unshift(...[1, -1, 2, 3].map((step) => [nameInUse, step * direction]))
    return moves.flatMap(([name, step]) => {
      const [position, {start, end}] = [positions[name] + step, this.sliders.get(name).data]
      return start <= position && position <= end ? [{...positions, [name]: position}] : []
    })
  }

  // One request at a time, so that a slow network never has a queue of them.
  prefetchView() {
    const [positions, {latest, views}] = [this.getPositions(), this]
    const isSettled = getKey(positions) == getKey(latest.positions) && !latest.view.is_pending
    if (!isSettled || latest.has_error || !this.model.active || document.hidden) return
    const isUnfinished = ({view, requestCount}) =>
      view?.is_pending && requestCount < MAX_PREFETCH_REQUESTS
    const neighbours = this.listNeighbours(positions)
    const next =
      neighbours.find((neighbour) => !views.has(getKey(neighbour))) ??
      neighbours.find((neighbour) => isUnfinished(views.get(getKey(neighbour))))
    if (!next || getKey(next) == this.prefetchKey) return
    this.prefetchKey = getKey(next)
    this.send({kind: "prefetch", positions: next})
  }
}

export function render({model, el, view}) {
  const display = new Display(model, el, view.model.tags[0])
  const {player} = display
  const bokehDocument = model.document
  const followSliders = (event) => display.followSliders(event)
  const applyDragTool = () =>
    player.figures.forEach(({interaction}) => interaction.setDragTool(model.drag_tool))

  bokehDocument.on_change(followSliders)
  model.on("msg:custom", (message) => display.receiveMessage(message))
  model.on("ink", () => player.setInk(model.ink))
  model.on("drag_tool", applyDragTool)
  model.on("active", () => {
    display.prefetchKey = null
    if (display.latest) display.showView()
  })
  model.on("remove", () => {
    bokehDocument.remove_on_change(followSliders)
    for (const figure of player.figures) figure.removeDocument()
    setBusy(display, false)
  })
  player.setInk(model.ink)
  applyDragTool()
  if (model.initial_message.header) display.receiveMessage(model.initial_message)
  display.requestReset()
}
