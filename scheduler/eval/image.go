package eval

import "github.com/weirflow/weir/structs"

// ImageKey returns the key of a pod step's main image. It is zero if there is none, or if its name is known only once the task has a node.
func (c *Context) ImageKey(s *structs.Step) structs.ImageKey {
	template := c.Template(s)
	main := template.Main()
	if set := template.ContainerSet; set != nil && len(set.Containers) > 0 {
		main = &set.Containers[0].Container
	}
	if main == nil || main.Image == "" {
		return 0
	}
	image, err := c.bodyScope(s).render(main.Image)
	if err != nil {
		return 0
	}
	return structs.KeyOfImage(image)
}
